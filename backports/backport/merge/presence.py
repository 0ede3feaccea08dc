"""Checks whether the fork has a passage already, where carrying the passage did not show that."""

from __future__ import annotations

import functools
import re

from backport.merge import duplicates
from backport.merge.hunk_outcomes import PRESENT, HunkOutcome, Unsettled
from backport.merge.passages import carry_passage
from backport.merge.sides import FileVersions
from backport.merge.steps import Passage
from backport.syntax.reach import preprocessor_branches
from backport.syntax.sequences import Edit
from backport.syntax.source import Scope, Source
from backport.syntax.splices import Overlap, Splice, spliced

_EXIT = re.compile(rb"\b(?:return|raise|throw|break|continue)\b")


class PresenceCheck:
    """Checks whether the fork has a passage already.

    It compares the fork with upstream's fixed file, not with the base, because a fixed fork is closer to that.
    """

    def __init__(self, sides: FileVersions) -> None:
        self.sides = sides

    @functools.cached_property
    def _from_upstream(self) -> FileVersions:
        sides = self.sides
        return FileVersions(sides.upstream, sides.base, sides.fork, sides.origins)

    def review(self, passage: Passage, outcome: HunkOutcome) -> HunkOutcome:
        """Returns the outcome, corrected where the passage is present after all, or only seems to be."""
        outcome, span = self._present_after_all(passage, outcome), passage.span
        if not outcome.is_code or outcome.splices or outcome.obstacle:
            return outcome
        if span.new_start == span.new_end and duplicates.removed_code_reappears(self.sides, span):
            return HunkOutcome(outcome.lines, obstacle=Unsettled("the fork has moved code that upstream removes"))
        if any(map(self._is_missing, freed_statements(self.sides, span))):
            message = "upstream lets code run in more cases, and the fork lacks that code"
            return HunkOutcome(outcome.lines, obstacle=Unsettled(message))
        return outcome

    def _is_missing(self, index: int) -> bool:
        """Whether the fork has neither a statement that upstream keeps nor anything in its place."""
        sides = self.sides
        is_paired = sides.partner(index) is not None or self._from_upstream.partner(sides.kept[index]) is not None
        return not is_paired and not sides.room(index, index + 1)

    def _present_after_all(self, passage: Passage, outcome: HunkOutcome) -> HunkOutcome:
        if not outcome.is_code:
            is_there = not outcome.splices and _has_comment_changes(self.sides, passage)
            return HunkOutcome(outcome.lines, PRESENT, is_code=False) if is_there else outcome
        if not (outcome.splices or outcome.obstacle):
            return outcome
        span = passage.span
        found = self._matches_verbatim(span) or (
            outcome.obstacle is not None
            and (self._deletion_is_done(span) or self._survives_revert_and_reapply(passage))
        )
        if found and not duplicates.removed_code_remains(self.sides, range(span.start, span.end)):
            return HunkOutcome(outcome.lines, PRESENT)
        return outcome

    def _matches_verbatim(self, span: Edit) -> bool:
        """Whether upstream's statements and their neighbours stand word for word in the fork's same definition."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        if self._is_in_fixed_function(span):
            return True
        if not all(fork.counts[sketch] for sketch in upstream.sketches[span.new_start : span.new_end]):
            return False
        scope = upstream.scope_of(max(span.new_start - 1, 0), span.new_end + 1)
        own = self._from_upstream.counterparts.scope(scope) if scope else None
        if scope and own is None:
            return False
        fixed, faulty = range(span.new_start - 1, span.new_end + 1), range(span.start - 1, span.end + 1)
        if _count_occurrences(upstream, fixed, fork, own) < _count_occurrences(upstream, fixed, upstream, scope):
            return False
        return _count_occurrences(base, faulty, fork, own) <= _count_occurrences(base, faulty, upstream, scope)

    def _is_in_fixed_function(self, span: Edit) -> bool:
        """Whether the fork's function of the same name has exactly the body of upstream's fixed one."""
        upstream, fork = self.sides.upstream, self.sides.fork
        scope = upstream.scope_of(span.new_start, span.new_end)
        namesakes = fork.named.get(scope.name, []) if scope and scope.head < span.new_start else []
        if scope is None or len(namesakes) != 1 or len(upstream.named[scope.name]) != 1:
            return False
        return _count_occurrences(upstream, range(scope.head + 1, scope.end - 1), fork, namesakes[0]) == 1 and (
            scope.end - scope.head == namesakes[0].end - namesakes[0].head
        )

    def _deletion_is_done(self, span: Edit) -> bool:
        """Whether upstream only removes, and the very statements on either side follow each other in the fork."""
        upstream, fork = self.sides.upstream, self.sides.fork
        if span.new_start < span.new_end or not 0 < span.new_start < len(upstream):
            return False
        before, after = map(self._from_upstream.partner, (span.new_start - 1, span.new_start))
        if before is None or after != before + 1:
            return False
        return upstream.sketches[span.new_start - 1 : span.new_start + 1] == fork.sketches[before : before + 2]

    def _survives_revert_and_reapply(self, passage: Passage) -> bool:
        """Whether the hunk can be undone in the fork, and carrying it again gives the same code."""
        sides, span = self.sides, passage.span
        if not duplicates.code_statements(sides.upstream, range(span.new_start, span.new_end)):
            return False
        mirrored = Edit(span.new_start, span.new_end, span.start, span.end)
        undoing = next((one for one in self._from_upstream.passages if one.span == mirrored), None)
        undone = _fork_with_passage(self._from_upstream, undoing) if undoing else None
        redone = (
            _fork_with_passage(FileVersions(sides.base, sides.upstream, undone, sides.kept), passage)
            if undone
            else None
        )
        return redone is not None and redone.sketches == sides.fork.sketches


def freed_statements(sides: FileVersions, span: Edit) -> list[int]:
    """Returns statements that upstream keeps while it removes the block, `#if` or `return` that confined them."""
    base = sides.base
    freed: list[int] = []
    for index in (index for index in range(span.start, span.end) if index not in sides.kept):
        if base.sketches[index].startswith((b"#if", b"#el")):
            branches = preprocessor_branches(base)
            freed += [one for one in range(index + 1, len(base)) if any(side == index for _, side in branches[one])]
        elif _EXIT.search(base.shape[base.span(index)]):
            scope = base.scope_of(index, index + 1)
            freed += duplicates.code_statements(base, range(span.end, scope.end if scope else len(base)))[:1]
        else:
            freed += range(index + 1, base.statements[index].closer)
    return [index for index in freed if index in sides.kept and not base.is_closer(index)]


def _fork_with_passage(sides: FileVersions, passage: Passage) -> Source | None:
    """Returns the fork with a passage carried, or None if the fork had a part of the passage or cannot take it."""
    outcome, fork = carry_passage(sides, passage), sides.fork
    if not outcome.splices or not outcome.is_whole:
        return None
    splices = (Splice(fork.offsets[one.start], fork.offsets[one.end], one.text) for one in outcome.splices)
    try:
        return Source(fork.lexicon, spliced(fork.data, splices))
    except Overlap:
        return None


def _has_comment_changes(sides: FileVersions, passage: Passage) -> bool:
    """Whether the fork has the comments and docstring lines that a hunk writes, and not those that it removes."""
    old, new = _comment_lines(sides.base, *passage.lines[:2]), _comment_lines(sides.upstream, *passage.lines[2:])
    own, theirs = sides.fork.data, sides.upstream.data
    return (
        old != new
        and all(one in own for one in new - old)
        and all(own.count(one) <= theirs.count(one) for one in old - new)
    )


def _comment_lines(source: Source, first: int, last: int) -> set[bytes]:
    found = [comment.text for comment in source.lexicon.comments(b"".join(source.lines[first:last]))]
    found += [
        source.lines[at]
        for at in range(first, last)
        if not source.is_trivia(at) and source.is_docstring(source.at_line(at))
    ]
    return {line.strip() for text in found for line in text.splitlines()} - {b""}


def _count_occurrences(source: Source, window: range, other: Source, scope: Scope | None) -> int:
    """How often a run of statements occurs. A window that runs over an edge of the file fits only at that edge."""
    inside = range(max(window.start, 0), min(window.stop, len(source)))
    wanted = source.sketches[inside.start : inside.stop]
    first, last = (scope.start, scope.end) if scope else (0, len(other))
    return sum(
        other.sketches[start : start + len(wanted)] == wanted
        and (window.start >= 0 or start == 0)
        and (window.stop <= len(source) or start + len(wanted) == len(other))
        and all(source.is_docstring(i) or source.key(i) == other.key(k) for k, i in enumerate(inside, start))
        for start in range(first, last - len(wanted) + 1)
        if not wanted or other.sketches[start] == wanted[0]
    )
