"""Imports and includes, as sets of what they bring in."""

from __future__ import annotations

import re
from typing import NamedTuple

from backport.syntax.kept import kept_with_the_parse
from backport.syntax.source import Source

_PYTHON = re.compile(rb"\s*(?:from\s+([\w.]+)\s+import\b|import\s)([\w\s.,*()\\]+)")
_INCLUDE = re.compile(rb"\s*#\s*include\s*([<\"][^>\"\n]+[>\"])\s*")


class ImportedName(NamedTuple):
    """`name` is as written, such as `numpy as np` or `<vector>`. Only `from` gives a `module`."""

    module: bytes
    name: bytes

    @property
    def binding(self) -> bytes:
        return self.name.split()[-1].partition(b".")[0]


def imported(source: Source, index: int) -> list[ImportedName]:
    """Empty for any other statement."""
    code = source.code[source.span(index)]
    if not source.lexicon.indented:
        return [ImportedName(b"", found[1])] if (found := _INCLUDE.fullmatch(code)) else []
    if not (found := _PYTHON.fullmatch(code)):
        return []
    names = (b" ".join(name.split()) for name in found[2].translate(None, b"()\\").split(b","))
    return [ImportedName(found[1] or b"", name) for name in names if name]


def is_import(source: Source, index: int) -> bool:
    return bool(imported(source, index))


@kept_with_the_parse
def file_imports(source: Source) -> dict[int, list[ImportedName]]:
    """What each importing statement brings in, at any depth."""
    likely = (index for index, one in enumerate(source.sketches) if one.startswith((b"from", b"import", b"#include")))
    return {index: found for index in likely if (found := imported(source, index))}
