"""Differences between two sequences, in time and memory that grow with their length."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

# The exact algorithm keeps a bit for each pair of items, so it gets at most this many pairs at a time.
_EXACT_PAIRS = 64_000_000
_SLICE = 4000


class Edit(NamedTuple):
    """`old[start:end]` becomes `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


Run = tuple[int, int, int]
"""Equal items: where they start on each side, and how many they are."""


def diff(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    """The edits in order. Items that occur once on each side anchor the rest, so braces and blanks do not mislead."""
    return _slid_down(between(sorted(_equal_runs(old, new)), len(old), len(new)), old, new)


def agreeing(old: Iterable[Hashable], new: Iterable[Hashable], most: int) -> int:
    """How many items are equal from the start. No Python code runs for each, since most of a file is equal."""
    return next(itertools.compress(range(most), map(operator.ne, old, new)), most)


def _equal_runs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Run]:
    runs: list[Run] = []
    pending = [(0, len(old), 0, len(new), 0)]
    while pending:
        start, end, new_start, new_end, depth = pending.pop()
        left, right = old[start:end], new[new_start:new_end]
        room = min(len(left), len(right))
        head = agreeing(left, right, room)
        tail = agreeing(reversed(left), reversed(right), room - head)
        runs += [(start, new_start, head), (end - tail, new_end - tail, tail)]
        if head + tail == room:
            continue
        start, end, new_start, new_end = start + head, end - tail, new_start + head, new_end - tail
        left, right = old[start:end], new[new_start:new_end]
        anchors = _anchors(left, right) if depth < 8 else []
        if not anchors:
            numbers: dict[Hashable, int] = {}  # RapidFuzz would compare hashes, which can collide.
            numbered = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (left, right))
            runs += [(start + i, new_start + j, size) for i, j, size in _longest_common(*numbered)]
            continue
        i, j = start, new_start
        for x, y, size in _joined_anchors(anchors, left, right):
            if start + x > i and new_start + y > j:
                pending.append((i, start + x, j, new_start + y, depth + 1))
            runs.append((start + x, new_start + y, size))
            i, j = start + x + size, new_start + y + size
        pending.append((i, end, j, new_end, depth + 1))
    return [run for run in runs if run[2]]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest chain of items that are unique on both sides and keep their order."""
    places = dict(zip(new, itertools.count()))
    for counts in map(Counter, (old, new)):
        for repeated in itertools.compress(counts, map((1).__lt__, counts.values())):
            places.pop(repeated, None)
    return in_order([(i, j) for i, j in enumerate(map(places.get, old)) if j is not None])


def _joined_anchors(anchors: list[tuple[int, int]], old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Run]:
    """The anchors in order, as one run wherever all between them is equal too. Halving finds those in few steps."""
    waiting = [(0, len(anchors) - 1)]
    while waiting:
        first, last = waiting.pop()
        (i, j), (last_i, last_j) = anchors[first], anchors[last]
        if first == last or (last_i - i == last_j - j and old[i:last_i] == new[j:last_j]):
            yield i, j, last_i - i + 1
        else:
            middle = (first + last) // 2
            waiting += [(middle + 1, last), (first, middle)]


def in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second numbers rise, as their first ones do."""
    seconds = [j for _, j in pairs]
    if all(map(operator.lt, seconds, seconds[1:])):
        return pairs
    tails: list[int] = []
    last: list[int] = []
    previous = []
    for index, (_, j) in enumerate(pairs):
        length = bisect.bisect_left(tails, j)
        previous.append(last[length - 1] if length else -1)
        tails[length : length + 1] = [j]
        last[length : length + 1] = [index]
    chain = []
    index = last[-1] if last else -1
    while index >= 0:
        chain.append(pairs[index])
        index = previous[index]
    return chain[::-1]


def _longest_common(old: list[int], new: list[int]) -> list[Run]:
    """Exact where that is affordable, and otherwise through a window that moves along both sides."""
    runs: list[Run] = []
    i = j = 0
    while (len(old) - i) * (len(new) - j) > _EXACT_PAIRS:
        found = _exact(old[i : i + _SLICE], new[j : j + _SLICE])
        # What lies in the window's far half may be an artefact of the cut.
        kept = [run for run in found if max(run[:2]) < _SLICE // 2] or found[:1]
        runs += [(i + x, j + y, size) for x, y, size in kept]
        x, y, size = kept[-1] if kept else (0, 0, _SLICE // 2)
        i, j = min(i + x + size, len(old)), min(j + y + size, len(new))
    return runs + [(i + x, j + y, size) for x, y, size in _exact(old[i:], new[j:])]


def _exact(old: list[int], new: list[int]) -> list[Run]:
    return [(block.a, block.b, block.size) for block in LCSseq.editops(old, new).as_matching_blocks() if block.size]


def between(runs: list[Run], old_length: int, new_length: int) -> list[Edit]:
    """The edits that ordered runs of equal items leave."""
    edits = []
    i = j = 0
    for x, y, size in [*runs, (old_length, new_length, 0)]:
        if x > i or y > j:
            edits.append(Edit(i, x, j, y))
        i, j = x + size, y + size
    return edits


def _slid_down(edits: list[Edit], old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    """Give each insertion and deletion one position: joined to a neighbour if it can reach one, else the last."""
    settled: list[Edit] = []
    for index, edit in enumerate(edits):
        floor = settled[-1].end if settled else 0
        ceiling = edits[index + 1].start if index + 1 < len(edits) else len(old)
        up, down = slack(edit, old, new, floor, ceiling)
        if settled and edit.start - up == floor:
            before = settled.pop()
            edit = Edit(before.start, edit.end - up, before.new_start, edit.new_end - up)
            up, down = slack(edit, old, new, edit.start, ceiling)
        settled.append(shifted(edit, down))
    return settled


def slack(edit: Edit, old: Sequence[Hashable], new: Sequence[Hashable], floor: int, ceiling: int) -> tuple[int, int]:
    """How far an insertion or deletion can move up and down within `old[floor:ceiling]`, to the same effect."""
    if edit.start == edit.end:
        items, start, end = new, edit.new_start, edit.new_end
    elif edit.new_start == edit.new_end:
        items, start, end = old, edit.start, edit.end
    else:
        return 0, 0
    up = down = 0
    while edit.start - up > floor and start - up > 0 and items[start - up - 1] == items[end - up - 1]:
        up += 1
    while edit.end + down < ceiling and end + down < len(items) and items[start + down] == items[end + down]:
        down += 1
    return up, down


def shifted(edit: Edit, by: int) -> Edit:
    return Edit(edit.start + by, edit.end + by, edit.new_start + by, edit.new_end + by)


def joined(first: Edit, last: Edit) -> Edit:
    return Edit(first.start, last.end, first.new_start, last.new_end)
