"""The merge of source code: by lines where that is sound, and by structure where it is not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from backport.merge.duplicates import DUPLICATE
from backport.merge.imports import ImportMerge
from backport.merge.passages import PRESENT, carry_passage
from backport.merge.renames import in_fork_names
from backport.merge.sides import Sides
from backport.merge.splices import Unsettled, Verdict
from backport.merge.steps import Passage, only_imports
from backport.syntax.source import Source


@dataclass(frozen=True)
class Stretch:
    """A part of upstream's change, as the merge by lines sees it and as the merge by structure does."""

    by_lines: list[Verdict]
    by_structure: list[Verdict]
    chosen: list[Verdict]


def merge_code(sides: Sides, by_lines: list[Verdict], is_gone: Callable[[bytes], bool]) -> tuple[Sides, list[Stretch]]:
    renamed = in_fork_names(sides, is_gone)
    imports = [one for one in renamed.passages if only_imports(renamed.base, renamed.upstream, one.span)]
    settled = dict(zip(imports, ImportMerge(renamed, imports).verdicts(), strict=True))
    verdicts = [
        _named(sides, renamed, passage, settled.get(passage) or carry_passage(renamed, passage))
        for passage in renamed.passages
    ]
    return renamed, [Stretch(*group, _choose(renamed, *group)) for group in _groups(by_lines, verdicts)]


def _named(sides: Sides, renamed: Sides, passage: Passage, verdict: Verdict) -> Verdict:
    """A rename or a move says more about a hunk than the rule that placed it."""
    if not verdict.splices:
        return verdict
    old, new = slice(*verdict.lines[:2]), slice(*verdict.lines[2:])
    if sides.base.lines[old] != renamed.base.lines[old] or sides.upstream.lines[new] != renamed.upstream.lines[new]:
        return replace(verdict, rule="renamed")
    return verdict


def _groups(by_lines: list[Verdict], by_structure: list[Verdict]) -> Iterator[tuple[list[Verdict], list[Verdict]]]:
    """Cut both lists where they agree on which line of upstream follows which of the base."""
    tagged = [(verdict, side) for side, verdicts in enumerate((by_lines, by_structure)) for verdict in verdicts]
    group: tuple[list[Verdict], list[Verdict]] = [], []
    shifts, end = [0, 0], -1
    for verdict, side in sorted(tagged, key=lambda pair: pair[0].lines.start):
        if verdict.lines.start > end >= 0 and shifts[0] == shifts[1]:
            yield group
            group = [], []
        group[side].append(verdict)
        shifts[side], end = verdict.lines.new_end - verdict.lines.end, max(end, verdict.lines.end)
    if any(group):
        yield group


def _choose(sides: Sides, by_lines: list[Verdict], by_structure: list[Verdict]) -> list[Verdict]:
    stuck = [verdict.obstacle for verdict in by_structure if verdict.obstacle]
    if any(_is_in_twin(sides, verdict) for verdict in by_lines):
        return [replace(verdict, rule="moved") if verdict.splices else verdict for verdict in by_structure]
    if any(verdict.obstacle for verdict in by_lines):
        if stuck:
            return by_structure
        return [replace(one, rule="moved") if _has_moved(one, by_lines) else one for one in by_structure]
    if not any(verdict.splices for verdict in by_lines):
        return by_lines
    if any(obstacle.kind == DUPLICATE for obstacle in stuck):
        return by_structure
    if not stuck and any(_overrules(sides, verdict) for verdict in by_structure):
        return by_structure
    return by_lines


def _has_moved(verdict: Verdict, by_lines: list[Verdict]) -> bool:
    far = 40
    return any(not by_lines[0].place[0] - far <= one.start <= by_lines[-1].place[1] + far for one in verdict.splices)


def _overrules(sides: Sides, verdict: Verdict) -> bool:
    """Lines that merge cleanly may still repeat what is there, use a stale name or have the wrong indentation."""
    if verdict.rule == "renamed" or verdict.has_some or (verdict.rule == PRESENT and verdict.is_code and verdict.lines.new_start < verdict.lines.new_end):
        return True
    return bool(verdict.splices) and sides.base.indent_unit != sides.fork.indent_unit != b"" and sides.base.lexicon.indented


def _is_in_twin(sides: Sides, verdict: Verdict) -> bool:
    """Whether the lines matched in another definition than upstream's, which the base has too."""
    if verdict.obstacle:
        return False
    base, fork = sides.base, sides.fork
    theirs, ours = base.definition_at(verdict.lines.start), fork.definition_at(verdict.place[0])
    if theirs is None or ours is None or theirs == ours:
        return False
    return ours in base.named or (theirs in fork.named and len(fork.named[theirs]) == len(base.named[theirs]))
