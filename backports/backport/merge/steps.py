"""Upstream's change to a file, as hunks of statements that it edits, removes and inserts."""

from __future__ import annotations

from msgspec import Struct

from backport.merge.counterparts import closer_of, likeness
from backport.merge.pairing import Pairing
from backport.syntax.imports import is_import
from backport.syntax.sequences import Edit, agreeing, joined
from backport.syntax.source import Source


class StatementChange(Struct, frozen=True):
    """With `edits`, one statement becomes another. Otherwise what lies between two statements is replaced.

    `span` counts statements and `lines` lines, without the comments and blank lines that stay on either side.
    """

    span: Edit
    lines: Edit
    edits: bool


class Passage(Struct, frozen=True):
    """Steps that follow each other directly. They are carried together or not at all."""

    steps: tuple[StatementChange, ...]

    @property
    def span(self) -> Edit:
        return joined(self.steps[0].span, self.steps[-1].span)

    @property
    def lines(self) -> Edit:
        return joined(self.steps[0].lines, self.steps[-1].lines)


def pair_statements(base: Source, upstream: Source) -> dict[int, int]:
    """The statements that upstream keeps, edited or not, in order."""
    old, new = _enclosing_functions(base, upstream), _enclosing_functions(upstream, base)
    pairing = Pairing(
        list(zip(old, base.sketches, strict=True)),
        list(zip(new, upstream.sketches, strict=True)),
        lambda i, j: likeness(base, i, upstream, j) if old[i] == new[j] else 0,
    )
    found = pairing.partners(len(base))
    closers = {index for index, one in enumerate(base.statements) if one.opener >= 0 > one.closer}
    ceilings = [len(upstream)] * (len(base) + 1)
    for index in reversed(range(len(base))):
        ceilings[index] = ceilings[index + 1] if (partner := found[index]) is None or index in closers else partner
    pairs: dict[int, int] = {}
    floor = -1
    for index, partner in enumerate(found):
        if index in closers:
            partner = closer_of(base, index, upstream, pairs.get(base.statements[index].opener))
        if partner is not None and floor < partner < ceilings[index + 1]:
            pairs[index] = floor = partner
    return pairs


def _enclosing_functions(source: Source, other: Source) -> list[str]:
    """For each statement, the innermost function around it that both files have. Code never pairs across those."""
    owners = [""] * len(source)
    for scope in source.scopes:
        if scope.is_function and scope.name in other.named:
            owners[scope.start : scope.end] = [scope.name] * (scope.end - scope.start)
    return owners


def find_passages(base: Source, upstream: Source, pairs: dict[int, int]) -> list[Passage]:
    runs: list[list[StatementChange]] = []
    end, imports = -1, False
    for step in _steps(base, upstream, pairs):
        if imports != (imports := only_imports(base, upstream, step.span)) or end != step.span.start:
            runs.append([])
        runs[-1].append(step)
        end = step.span.end
    return [Passage(tuple(run)) for run in runs]


def only_imports(base: Source, upstream: Source, span: Edit) -> bool:
    old, new = range(span.start, span.end), range(span.new_start, span.new_end)
    if old and new and base.indent(old.start) != upstream.indent(new.start):
        return False
    return bool(old or new) and all(is_import(base, i) for i in old) and all(is_import(upstream, j) for j in new)


def _steps(base: Source, upstream: Source, pairs: dict[int, int]) -> list[StatementChange]:
    steps = []
    start = new_start = 0
    # Most of a file lies before the first changed line or after the last, where nothing needs comparing.
    most = min(len(base.lines), len(upstream.lines))
    head = agreeing(base.lines, upstream.lines, most)
    tail = agreeing(reversed(base.lines), reversed(upstream.lines), most - head)
    first, last = base.at_line(head) - 1, base.at_line(len(base.lines) - tail) + 1
    shift = len(upstream) - len(base)
    for i, j in [*pairs.items(), (len(base), len(upstream))]:
        if (i == start and j == new_start) and (
            (i < first and i == j) or (i > last and j - i == shift) or _is_unchanged(base, i, upstream, j)
        ):
            start, new_start = i + 1, j + 1
            continue
        old_gap, new_gap = base.around(start, i), upstream.around(new_start, j)
        if i > start or j > new_start or base.lines[slice(*old_gap)] != upstream.lines[slice(*new_gap)]:
            span = Edit(start, i, new_start, j)
            steps.append(
                StatementChange(span, _without_unchanged_comments(base, upstream, Edit(*old_gap, *new_gap)), False)
            )
        if i < len(base) and base.text(i) != upstream.text(j):
            old, new = base.statements[i], upstream.statements[j]
            steps.append(
                StatementChange(Edit(i, i + 1, j, j + 1), Edit(old.first, old.last, new.first, new.last), True)
            )
        start, new_start = i + 1, j + 1
    return steps


def _is_unchanged(base: Source, i: int, upstream: Source, j: int) -> bool:
    """Whether a statement and the comments above it are the same lines on both sides."""
    old, new = base.statements, upstream.statements
    if not (0 < i < len(old) and 0 < j < len(new)) or old[i].last - old[i].first != new[j].last - new[j].first:
        return False
    return base.lines[old[i - 1].last : old[i].last] == upstream.lines[new[j - 1].last : new[j].last]


def _without_unchanged_comments(base: Source, upstream: Source, lines: Edit) -> Edit:
    def stays(old: int, new: int) -> bool:
        return base.lines[old] == upstream.lines[new] and base.is_trivia(old) and upstream.is_trivia(new)

    start, end, new_start, new_end = lines
    while start < end and new_start < new_end and stays(start, new_start):
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and stays(end - 1, new_end - 1):
        end, new_end = end - 1, new_end - 1
    return Edit(start, end, new_start, new_end)
