"""Brings the diffstat above a diff up to date with that diff."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence

from backport.model.change import FileChange
from backport.patch.diffs import count_lines

_DIFFSTAT = re.compile(
    rb"^(?: \S.* \| +(?:\d+ ?[-+]*|Bin\b.*)\r?\n)+ \d+ files? changed.*\n"
    rb"(?: (?:create mode|delete mode|mode change|rename|copy|rewrite) .*\n)*",
    re.MULTILINE,
)
_WIDEST_BAR = 40


def with_diffstat(header: bytes, files: Sequence[FileChange]) -> bytes:
    """The header with its diffstat, if it has one, made anew for these files. The rest stays byte for byte."""
    stats = list(_DIFFSTAT.finditer(header))
    return header[: stats[-1].start()] + _diffstat(files) + header[stats[-1].end() :] if stats else header


def _diffstat(files: Sequence[FileChange]) -> bytes:
    counts = [count_lines(file) for file in files]
    names = [" ".join(file.path.split()) for file in files]
    most = max(map(sum, counts))
    scale = min(1, _WIDEST_BAR / max(most, 1))
    rows = []
    for name, (added, removed) in zip(names, counts, strict=True):
        bar = "+" * math.ceil(added * scale) + "-" * math.ceil(removed * scale)
        rows.append(f" {name:{max(map(len, names))}} | {added + removed:{len(str(most))}} {bar}".rstrip())
    added, removed = map(sum, zip(*counts, strict=True))
    totals = [f" {_counted(len(files), 'file')} changed"]
    totals += [f"{_counted(added, 'insertion')}(+)"] if added else []
    totals += [f"{_counted(removed, 'deletion')}(-)"] if removed else []
    return os.fsencode("".join(f"{row}\n" for row in [*rows, ", ".join(totals)]))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
