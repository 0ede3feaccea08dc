"""Where a hunk's old or new side stands in the fork word for word."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from backport.merge.hunks.text import ForkLines, HunkSite, Shape, Span


def exact_sites(fork: ForkLines, shape: Shape, spans: Sequence[Span]) -> list[HunkSite]:
    """In order. One place is listed once, also where both sides fit it."""
    if shape.only_endings:
        return [_by_endings(fork, shape, at) for at in fork.find_run(shape.old, spans)]
    old, new = _starts(fork, shape, "-", spans), _starts(fork, shape, "+", spans)
    sites = [HunkSite(at, at + len(shape.old)) for at in old if not _inside(at, len(shape.old), new, len(shape.new))]
    sites += [
        HunkSite(at, at + len(shape.new), True) for at in new if not _inside(at, len(shape.new), old, len(shape.old))
    ]
    return sorted(sites, key=lambda site: site.start)


def _starts(fork: ForkLines, shape: Shape, side: str, spans: Sequence[Span]) -> list[int]:
    lines = shape.old if side == "-" else shape.new
    at_top, at_end = shape.edges(side)
    starts = fork.find_run(lines, spans)
    return [at for at in starts if not (at_top and at) and not (at_end and at + len(lines) < len(fork.lines))]


def _inside(start: int, length: int, others: list[int], other_length: int) -> bool:
    """Whether a fit is only part of a longer fit of the other side, as the old side is after an insertion."""
    index = bisect.bisect_right(others, start) - 1
    return other_length > length and index >= 0 and others[index] + other_length >= start + length


def _by_endings(fork: ForkLines, shape: Shape, start: int) -> HunkSite:
    """For a hunk that changes only line endings, or the final newline."""
    lines = fork.lines[start : start + len(shape.old)]
    if shape.only_final_newline:
        is_last = start + len(lines) == len(fork.lines)
        return HunkSite(
            start, start + len(lines), not is_last or lines[-1].endswith(b"\n") == shape.new[-1].endswith(b"\n")
        )
    changed = (line == new for line, old, new in zip(lines, shape.old, shape.new, strict=True) if old != new)
    return HunkSite(start, start + len(lines), all(changed))
