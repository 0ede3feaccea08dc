"""The merge by lines, which knows no language. Changes that touch each other conflict, as they do in git."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.merge.hunk_outcomes import LINES, PRESENT, HunkOutcome, Unsettled
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff
from backport.syntax.splices import Splice

SAME_LINES = "upstream and the fork changed the same lines"


def line_outcomes(base: Sequence[bytes], upstream: Sequence[bytes], fork: Sequence[bytes]) -> list[HunkOutcome]:
    """Says of each of upstream's hunks whether the fork has it, can take it as it is, or conflicts with it."""
    outcomes = []
    for lines, place in touching_edits(diff(base, upstream), diff(base, fork)):
        old, new, own = base[lines.start : lines.end], upstream[lines.new_start : lines.new_end], fork[slice(*place)]
        if new == own:
            outcomes.append(HunkOutcome(lines, PRESENT, place=place))
        elif old == own:
            outcomes.append(HunkOutcome(lines, LINES, (Splice(*place, b"".join(new)),), place=place))
        else:
            outcomes.append(HunkOutcome(lines, obstacle=Unsettled(SAME_LINES), place=place))
    return outcomes


def merge_lines(base: bytes, upstream: bytes, fork: bytes) -> bytes | None:
    """The merged text, or None if there is a conflict."""
    lines = split_lines(fork)
    for outcome in reversed(line_outcomes(split_lines(base), split_lines(upstream), lines)):
        if outcome.obstacle:
            return None
        for splice in outcome.splices:
            lines[splice.start : splice.end] = [splice.text]
    return b"".join(lines)


def touching_edits(
    upstream_edits: list[Edit], fork_edits: list[Edit], fork_offset: int = 0
) -> Iterator[tuple[Edit, tuple[int, int]]]:
    """Joins the two sides' edits of the base wherever they touch.

    Yields each run that has one of upstream's edits: its lines in the base and upstream, and its lines in the fork.
    `fork_offset` is how much further down the fork has the lines above its first edit.
    """
    upstream, fork = 0, 1
    edits = sorted([*((edit, upstream) for edit in upstream_edits), *((edit, fork) for edit in fork_edits)])
    offsets = [upstream_edits[0].new_start - upstream_edits[0].start if upstream_edits else 0, fork_offset]
    index = 0
    while index < len(edits):
        start = end = edits[index][0].start
        above, sides = offsets[:], set()
        while index < len(edits) and edits[index][0].start <= end:
            edit, side = edits[index]
            end, offsets[side] = max(end, edit.end), edit.new_end - edit.end
            sides.add(side)
            index += 1
        if upstream in sides:
            lines = Edit(start, end, start + above[upstream], end + offsets[upstream])
            yield lines, (start + above[fork], end + offsets[fork])
