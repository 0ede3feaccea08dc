"""Merges source code by lines and by statements, and picks for each group of hunks the result that can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from backport.merge.duplicates import DUPLICATE
from backport.merge.hunk_outcomes import PRESENT, HunkGroup, HunkOutcome, WouldMisread
from backport.merge.imports import ImportMerge
from backport.merge.modules import in_fork_modules
from backport.merge.passages import carry_passage, changes_code
from backport.merge.presence import PresenceCheck
from backport.merge.renames import in_fork_names
from backport.merge.sides import FileVersions
from backport.merge.steps import only_imports
from backport.model.values import replace
from backport.syntax.source import Source

_MOVED_FROM_LINES = 40


def merge_code(
    base: Source, upstream: Source, fork: Source, by_lines: list[HunkOutcome], is_gone: Callable[[bytes], bool]
) -> tuple[FileVersions, list[HunkGroup]]:
    """Returns the three versions with the fork's names in them, and the outcome of each group of hunks."""
    if fork.data in (base.data, upstream.data):
        sides = FileVersions(base, upstream, fork)
        is_code = any(changes_code(sides, passage) for passage in sides.passages)
        return sides, [HunkGroup([one], [replace(one, is_code=is_code)]) for one in by_lines]
    sides = in_fork_terms(base, upstream, fork, is_gone)
    imports = [one for one in sides.passages if only_imports(sides.base, sides.upstream, one.span)]
    settled = dict(zip(imports, ImportMerge(sides, imports).outcomes(), strict=True))
    presence = PresenceCheck(sides)
    outcomes = []
    for passage in sides.passages:
        outcome = settled.get(passage) or presence.review(passage, carry_passage(sides, passage))
        new = slice(*outcome.lines[2:])
        old = slice(*outcome.lines[:2])
        if outcome.splices and (base.lines[old], upstream.lines[new]) != (
            sides.base.lines[old],
            sides.upstream.lines[new],
        ):
            outcome = replace(outcome, rule="renamed")
        outcomes.append(outcome)
    stretches = [HunkGroup(group[0], _choose_outcomes(sides, *group)) for group in _aligned_groups(by_lines, outcomes)]
    return sides, stretches


def in_fork_terms(base: Source, upstream: Source, fork: Source, is_gone: Callable[[bytes], bool]) -> FileVersions:
    """Returns the three versions, with the fork's names and packages in upstream's two. No line moves."""
    return in_fork_names(FileVersions(*in_fork_modules(base, upstream, fork), fork), is_gone)


def _aligned_groups(
    by_lines: list[HunkOutcome], by_structure: list[HunkOutcome]
) -> Iterator[tuple[list[HunkOutcome], list[HunkOutcome]]]:
    """Yields the outcomes by lines and by structure in groups that cover the same part of upstream's change."""
    tagged = [(outcome, side) for side, outcomes in enumerate((by_lines, by_structure)) for outcome in outcomes]
    group: tuple[list[HunkOutcome], list[HunkOutcome]] = [], []
    shifts, end = [0, 0], -1
    for outcome, side in sorted(tagged, key=lambda pair: pair[0].lines.start):
        if outcome.lines.start > end >= 0 and shifts[0] == shifts[1]:
            yield group
            group = [], []
        group[side].append(outcome)
        shifts[side], end = outcome.lines.new_end - outcome.lines.end, max(end, outcome.lines.end)
    if any(group):
        yield group


def _choose_outcomes(
    sides: FileVersions, by_lines: list[HunkOutcome], by_structure: list[HunkOutcome]
) -> list[HunkOutcome]:
    """Returns the outcomes by lines, as git has them, unless those by structure show them to be wrong or stuck."""
    if not by_structure or not by_lines:
        return by_lines
    obstacles = [outcome.obstacle for outcome in by_structure if outcome.obstacle]
    if any(_is_in_quoted_copy(sides, outcome) for outcome in by_lines):
        return by_structure
    if any(_is_in_twin(sides, outcome) for outcome in by_lines):
        return [replace(outcome, rule="moved") if outcome.splices else outcome for outcome in by_structure]
    if any(outcome.obstacle for outcome in by_lines):
        return [replace(one, rule="moved") if _has_moved(one, by_lines) else one for one in by_structure]
    is_code = any(outcome.is_code for outcome in by_structure)
    by_lines = [replace(outcome, is_code=is_code) for outcome in by_lines]
    if not any(outcome.splices for outcome in by_lines):
        # Equal lines may belong to other code, and lines that the fork seems to have deleted may have moved.
        structure_disagrees = any(one.is_code and (one.splices or one.obstacle) for one in by_structure)
        replaces = all(one.lines.start < one.lines.end and one.lines.new_start < one.lines.new_end for one in by_lines)
        is_in_other_function = any(_is_outside_counterpart(sides, one) for one in by_lines)
        return by_structure if structure_disagrees and (is_in_other_function or not replaces) else by_lines
    if any(obstacle.kind == DUPLICATE or isinstance(obstacle, WouldMisread) for obstacle in obstacles):
        return by_structure
    if not obstacles and any(_overrules_line_merge(sides, outcome) for outcome in by_structure):
        return by_structure
    return by_lines


def _is_in_quoted_copy(sides: FileVersions, outcome: HunkOutcome) -> bool:
    """Whether lines that are code upstream matched inside a string or a comment of the fork."""
    return sides.fork.is_quoted(outcome.place[0]) and not sides.base.is_quoted(outcome.lines.start)


def _has_moved(outcome: HunkOutcome, by_lines: list[HunkOutcome]) -> bool:
    """Whether a hunk lands far from where the merge by lines looked for it."""
    return any(
        not by_lines[0].place[0] - _MOVED_FROM_LINES <= one.start <= by_lines[-1].place[1] + _MOVED_FROM_LINES
        for one in outcome.splices
    )


def _overrules_line_merge(sides: FileVersions, outcome: HunkOutcome) -> bool:
    """Whether a clean merge by lines would repeat the fork's code, use a stale name or indent wrongly."""
    if outcome.rule == "renamed" or outcome.has_some:
        return True
    if outcome.rule == PRESENT:
        return outcome.is_code and outcome.lines.new_start < outcome.lines.new_end
    units = sides.base.indent_unit, sides.fork.indent_unit
    return bool(outcome.splices) and sides.base.lexicon.indented and all(units) and units[0] != units[1]


def _is_outside_counterpart(sides: FileVersions, outcome: HunkOutcome) -> bool:
    """Whether the fork has upstream's function, and the lines matched somewhere else."""
    theirs = sides.base.scope_at(outcome.lines.start)
    own = sides.counterparts.scope(theirs) if theirs and theirs.is_function else None
    return own is not None and not own.start <= sides.fork.at_line(outcome.place[0]) < own.end


def _is_in_twin(sides: FileVersions, outcome: HunkOutcome) -> bool:
    """Whether the lines matched in a definition that is not upstream's, or in one of several that could be."""
    if outcome.obstacle or not outcome.splices:
        return False
    base, fork = sides.base, sides.fork
    theirs, ours = base.scope_at(outcome.lines.start), fork.scope_at(outcome.place[0])
    if theirs is None or ours is None:
        return False
    counterpart = sides.counterparts.scope(theirs)
    if theirs.name == ours.name:
        return counterpart is not None and counterpart is not ours and counterpart.name == ours.name
    if ours.name in base.named or len(fork.named.get(theirs.name, ())) == len(base.named[theirs.name]):
        return True
    lines = b"".join(base.lines[max(outcome.lines.start - 1, 0) : outcome.lines.end + 1])
    return counterpart is None and fork.data.count(lines) > base.data.count(lines)
