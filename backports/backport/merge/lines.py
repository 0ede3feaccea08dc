"""The merge by lines, which knows no language. Changes that touch each other conflict, as they do in git."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.merge.hunk_outcomes import LINES, PRESENT, HunkOutcome, Unsettled
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff
from backport.syntax.splices import Splice


def line_verdicts(base: Sequence[bytes], upstream: Sequence[bytes], fork: Sequence[bytes]) -> list[HunkOutcome]:
    verdicts = []
    for lines, place in _chunks(diff(base, upstream), diff(base, fork)):
        old, new, own = base[lines.start : lines.end], upstream[lines.new_start : lines.new_end], fork[slice(*place)]
        if new == own:
            verdicts.append(HunkOutcome(lines, PRESENT, place=place))
        elif old == own:
            verdicts.append(HunkOutcome(lines, LINES, (Splice(*place, b"".join(new)),), place=place))
        else:
            obstacle = Unsettled("upstream and the fork changed the same lines")
            verdicts.append(HunkOutcome(lines, obstacle=obstacle, place=place))
    return verdicts


def merge_lines(base: bytes, upstream: bytes, fork: bytes) -> bytes | None:
    """The merged text, or None if there is a conflict."""
    lines = split_lines(fork)
    for verdict in reversed(line_verdicts(split_lines(base), split_lines(upstream), lines)):
        if verdict.obstacle:
            return None
        for splice in verdict.splices:
            lines[splice.start : splice.end] = [splice.text]
    return b"".join(lines)


def _chunks(theirs: list[Edit], ours: list[Edit]) -> Iterator[tuple[Edit, tuple[int, int]]]:
    """Each run of touching edits that has one of upstream's, with its lines in the fork."""
    edits = sorted([*((edit, 0) for edit in theirs), *((edit, 1) for edit in ours)])
    shift = [0, 0]
    index = 0
    while index < len(edits):
        start = end = edits[index][0].start
        before, sides = shift[:], set()
        while index < len(edits) and edits[index][0].start <= end:
            edit, side = edits[index]
            end, shift[side] = max(end, edit.end), edit.new_end - edit.end
            sides.add(side)
            index += 1
        if 0 in sides:
            yield Edit(start, end, start + before[0], end + shift[0]), (start + before[1], end + shift[1])
