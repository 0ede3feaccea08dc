"""The merge of source code: by lines where that is sound, and by structure where it is not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from backport.merge.duplicates import DUPLICATE
from backport.merge.hunk_outcomes import PRESENT, HunkOutcome, Stretch, WouldMisread
from backport.merge.imports import ImportMerge
from backport.merge.modules import in_fork_modules
from backport.merge.passages import carry_passage, changes_code
from backport.merge.presence import Presence
from backport.merge.renames import in_fork_names
from backport.merge.sides import Sides
from backport.merge.steps import only_imports
from backport.syntax.source import Source

_FAR = 40


def merge_code(
    base: Source, upstream: Source, fork: Source, by_lines: list[HunkOutcome], is_gone: Callable[[bytes], bool]
) -> tuple[Sides, list[Stretch]]:
    """The sides in the fork's names, and the verdicts."""
    if fork.data in (base.data, upstream.data):
        sides = Sides(base, upstream, fork)
        is_code = any(changes_code(sides, passage) for passage in sides.passages)
        return sides, [Stretch([one], [replace(one, is_code=is_code)]) for one in by_lines]
    sides = in_fork_names(Sides(*in_fork_modules(base, upstream, fork), fork), is_gone)
    imports = [one for one in sides.passages if only_imports(sides.base, sides.upstream, one.span)]
    settled = dict(zip(imports, ImportMerge(sides, imports).verdicts(), strict=True))
    presence = Presence(sides)
    verdicts = []
    for passage in sides.passages:
        verdict = settled.get(passage) or presence.reviewed(passage, carry_passage(sides, passage))
        new = slice(*verdict.lines[2:])
        old = slice(*verdict.lines[:2])
        if verdict.splices and (base.lines[old], upstream.lines[new]) != (
            sides.base.lines[old],
            sides.upstream.lines[new],
        ):
            verdict = replace(verdict, rule="renamed")
        verdicts.append(verdict)
    stretches = [Stretch(group[0], _choose(sides, *group)) for group in _groups(by_lines, verdicts)]
    return sides, stretches


def _groups(
    by_lines: list[HunkOutcome], by_structure: list[HunkOutcome]
) -> Iterator[tuple[list[HunkOutcome], list[HunkOutcome]]]:
    """Cut both lists where they agree on which line of upstream follows which of the base."""
    tagged = [(verdict, side) for side, verdicts in enumerate((by_lines, by_structure)) for verdict in verdicts]
    group: tuple[list[HunkOutcome], list[HunkOutcome]] = [], []
    shifts, end = [0, 0], -1
    for verdict, side in sorted(tagged, key=lambda pair: pair[0].lines.start):
        if verdict.lines.start > end >= 0 and shifts[0] == shifts[1]:
            yield group
            group = [], []
        group[side].append(verdict)
        shifts[side], end = verdict.lines.new_end - verdict.lines.end, max(end, verdict.lines.end)
    if any(group):
        yield group


def _choose(sides: Sides, by_lines: list[HunkOutcome], by_structure: list[HunkOutcome]) -> list[HunkOutcome]:
    if not by_structure or not by_lines:
        return by_lines
    stuck = [verdict.obstacle for verdict in by_structure if verdict.obstacle]
    if any(_is_in_quoted_copy(sides, verdict) for verdict in by_lines):
        return by_structure
    if any(_is_in_twin(sides, verdict) for verdict in by_lines):
        return [replace(verdict, rule="moved") if verdict.splices else verdict for verdict in by_structure]
    if any(verdict.obstacle for verdict in by_lines):
        return [replace(one, rule="moved") if _has_moved(one, by_lines) else one for one in by_structure]
    is_code = any(verdict.is_code for verdict in by_structure)
    by_lines = [replace(verdict, is_code=is_code) for verdict in by_lines]
    if not any(verdict.splices for verdict in by_lines):
        # Equal lines may belong to other code, and lines that the fork seems to have deleted may have moved.
        doubted = any(one.is_code and (one.splices or one.obstacle) for one in by_structure)
        replaces = all(one.lines.start < one.lines.end and one.lines.new_start < one.lines.new_end for one in by_lines)
        is_astray = any(_is_outside_counterpart(sides, one) for one in by_lines)
        return by_structure if doubted and (is_astray or not replaces) else by_lines
    if any(obstacle.kind == DUPLICATE or isinstance(obstacle, WouldMisread) for obstacle in stuck):
        return by_structure
    if not stuck and any(_overrules(sides, verdict) for verdict in by_structure):
        return by_structure
    return by_lines


def _is_in_quoted_copy(sides: Sides, verdict: HunkOutcome) -> bool:
    """Whether lines that are code upstream matched inside a string or a comment of the fork."""
    return sides.fork.is_quoted(verdict.place[0]) and not sides.base.is_quoted(verdict.lines.start)


def _has_moved(verdict: HunkOutcome, by_lines: list[HunkOutcome]) -> bool:
    return any(not by_lines[0].place[0] - _FAR <= one.start <= by_lines[-1].place[1] + _FAR for one in verdict.splices)


def _overrules(sides: Sides, verdict: HunkOutcome) -> bool:
    """Lines that merge cleanly may still repeat what is there, use a stale name or have the wrong indentation."""
    if verdict.rule == "renamed" or verdict.has_some:
        return True
    if verdict.rule == PRESENT:
        return verdict.is_code and verdict.lines.new_start < verdict.lines.new_end
    units = sides.base.indent_unit, sides.fork.indent_unit
    return bool(verdict.splices) and sides.base.lexicon.indented and all(units) and units[0] != units[1]


def _is_outside_counterpart(sides: Sides, verdict: HunkOutcome) -> bool:
    """Whether the fork has upstream's function, and the lines matched somewhere else."""
    theirs = sides.base.scope_at(verdict.lines.start)
    own = sides.counterparts.scope(theirs) if theirs and theirs.is_function else None
    return own is not None and not own.start <= sides.fork.at_line(verdict.place[0]) < own.end


def _is_in_twin(sides: Sides, verdict: HunkOutcome) -> bool:
    """Whether the lines matched in a definition that is not upstream's, or in one of several that could be."""
    if verdict.obstacle or not verdict.splices:
        return False
    base, fork = sides.base, sides.fork
    theirs, ours = base.scope_at(verdict.lines.start), fork.scope_at(verdict.place[0])
    if theirs is None or ours is None:
        return False
    counterpart = sides.counterparts.scope(theirs)
    if theirs.name == ours.name:
        return counterpart is not None and counterpart is not ours and counterpart.name == ours.name
    if ours.name in base.named or len(fork.named.get(theirs.name, ())) == len(base.named[theirs.name]):
        return True
    lines = b"".join(base.lines[max(verdict.lines.start - 1, 0) : verdict.lines.end + 1])
    return counterpart is None and fork.data.count(lines) > base.data.count(lines)
