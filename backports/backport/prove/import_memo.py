"""Remembers which installed modules a project's tests asked for last time, so that they can be imported ahead."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from backport.system.cache import cache_folder, digest_of


class ImportMemo:
    """`project` names the tree's packages."""

    def __init__(self, project: Collection[str]) -> None:
        self._file = cache_folder("imports") / digest_of(sorted(project))

    def read(self) -> list[str]:
        return self._file.read_text().split() if self._file.is_file() else []

    def write(self, modules: Sequence[str]) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self._file.parent, delete=False) as draft:
            draft.write("\n".join(modules))
        Path(draft.name).replace(self._file)
