"""Makes importing a large tree cheap: its bytecode outlives the scratch copy, and only its changed files are traced."""

from __future__ import annotations

import _imp
import contextlib
import hashlib
import importlib.util
import marshal
import os
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from backport_harness.tracing import LineTracer


class QuickLoader(SourceFileLoader):
    """Keeps the code of each source that it compiles in `cache`, under the digest of that source."""

    def __init__(self, name: str, path: str, cache: Path, tracer: LineTracer) -> None:
        super().__init__(name, path)
        self.cache = cache
        self.tracer = tracer

    def exec_module(self, module: ModuleType) -> None:
        with self.tracer.importing(self.path):
            super().exec_module(module)

    def source_to_code(self, data: Any, path: Any, *arguments: Any, **keywords: Any) -> CodeType:  # type: ignore[override]
        kept = self.cache / hashlib.sha256(importlib.util.MAGIC_NUMBER + data).hexdigest()
        with contextlib.suppress(OSError, EOFError, ValueError):
            code: CodeType = marshal.loads(kept.read_bytes())
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
            return code
        code = super().source_to_code(data, path, *arguments, **keywords)
        with contextlib.suppress(OSError):
            draft = kept.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(code))
            draft.replace(kept)
        return code
