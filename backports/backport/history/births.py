"""Finds the upstream commits that first wrote some lines, and checks that they wrote them afresh."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from backport.history.edits import Block, Edit, is_code, squeeze
from backport.history.ledger import Ledger
from backport.history.words import is_import
from backport.model.roles import is_product

DISTINCTIVE = 20
_ALIKE = 75
_WORK_FOR_A_LINE = 20
_MOST_LINES = 400
_MOST_REWRITES = 8


@dataclass(frozen=True)
class Birth:
    edit: Edit
    block: Block
    line: bytes


def original_births(lines: Sequence[tuple[str, bytes]], ledger: Ledger, commit: str | None) -> list[Birth]:
    """Where each line, given with its path, was first written. Empty unless the ledger has all as new code."""
    births: list[Birth] = []
    for path, line in lines:
        found = _births(line, path, commit, ledger, _MOST_REWRITES)
        if not found or len(births) > _MOST_LINES:
            return []
        births += found
    for writer in dict.fromkeys(birth.edit.commit for birth in births):
        if not _is_original([birth for birth in births if birth.edit.commit == writer], ledger.whole(writer.id)):
            return []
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


def _is_original(births: Sequence[Birth], edits: Sequence[Edit]) -> bool:
    """Whether a commit wrote new code. One that moves or rewrites code may only pass an older fault along."""
    blocks = [block for edit in edits if is_product(edit.path) for block in edit.blocks]
    removed = [line for block in blocks for line in code_keys(block.removed)]
    added = sum(len(code_lines(block.added)) for block in blocks)
    dropped = sum(max(len(code_lines(block.removed)) - len(code_lines(block.added)), 0) for block in blocks)
    if not added or dropped > added / 5:
        return False
    gone = set(removed)
    for block in {birth.block for birth in births}:
        lines = [line for line in code_keys(block.added) if len(line) >= DISTINCTIVE]
        if sum(line in gone for line in lines) > len(lines) / 5:
            return False
    return not any(resembles(squeeze(birth.line), gone) for birth in births)
