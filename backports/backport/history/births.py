"""Finds the upstream commits that first wrote some lines, and checks that they wrote them afresh."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from rapidfuzz import fuzz, process

from backport.history.edits import Block, Edit, is_code, squeeze
from backport.history.ledger import Ledger
from backport.history.words import is_import

DISTINCTIVE = 20
_ALIKE = 75
_WORK_FOR_A_LINE = 20
_MOST_LINES = 400
_MOST_REWRITES = 8


class Birth(Struct, frozen=True):
    edit: Edit
    block: Block
    line: bytes


def births_of(lines: Sequence[tuple[str, bytes]], ledger: Ledger, commit: str | None) -> list[Birth]:
    """Where each line, given with its path, was first written. Empty if one of them is older than the ledger."""
    births: list[Birth] = []
    for path, line in lines:
        found = _births(line, path, commit, ledger, _MOST_REWRITES)
        if not found or len(births) > _MOST_LINES:
            return []
        births += found
    return births


def code_lines(lines: Sequence[bytes]) -> list[bytes]:
    """Without comments, imports and lines of punctuation alone."""
    return [line for line in lines if is_code(line) and not is_import(line)]


def code_keys(lines: Sequence[bytes]) -> list[bytes]:
    return [squeeze(line) for line in code_lines(lines)]


def resembles(line: bytes, others: set[bytes]) -> bool:
    return process.extractOne(line, others, scorer=fuzz.ratio, score_cutoff=_ALIKE) is not None


def _births(line: bytes, path: str, commit: str | None, ledger: Ledger, rewrites: int) -> list[Birth]:
    """Where a line was first written: a line that replaced others is as old as they are. Empty if that is unknown."""
    key = squeeze(line)
    edit = ledger.writer(key, path, commit)
    if edit is None or not rewrites or not ledger.reader.spend(_WORK_FOR_A_LINE):
        return []
    births = []
    for block in edit.blocks:
        if key not in map(squeeze, block.added):
            continue
        replaced = code_lines(block.removed)
        if not replaced:
            births.append(Birth(edit, block, line))
        for older in replaced:
            found = _births(older, edit.old_path or path, edit.commit.id, ledger, rewrites - 1)
            if not found or len(births) > _MOST_LINES:
                return []
            births += found
    return births
