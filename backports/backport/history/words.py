"""The names that a piece of code uses, which stay the same when it is reworded."""

from __future__ import annotations

import re

ASSIGNED = re.compile(rb"(?:^|[\s*&,(])(\w+)\s*(?::[^=\n]+)?=(?!=)")
_IMPORT = re.compile(rb"\s*(import\s|from\s+\S+\s+import\s|#\s*include)")
_NAME = re.compile(rb"[A-Za-z_]\w*")
_EVERYWHERE = frozenset(b"if elif else not and or in is for while return self None True False const auto".split())


def names_in(code: bytes) -> set[bytes]:
    return set(_NAME.findall(code)) - _EVERYWHERE


def assigned_in(statement: bytes) -> list[bytes]:
    """The variables that a statement sets. A keyword argument is none."""
    return ASSIGNED.findall(statement.partition(b"(")[0])


def is_import(line: bytes) -> bool:
    return _IMPORT.match(line) is not None
