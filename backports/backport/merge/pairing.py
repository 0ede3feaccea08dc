"""Which item of one sequence became which of another: equal ones first, then those that are clearly alike."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Hashable, Sequence

from rapidfuzz.distance import Indel

from backport.syntax.sequences import Edit, between, diff, in_order

Likeness = Callable[[int, int], float]

ALIKE = 0.55
_MARGIN = 0.04
_MOST_COMPARISONS = 6000


def similarity(old: Sequence[Hashable], new: Sequence[Hashable]) -> float:
    """From 0 to 1: the share of items that the two have in common, in order."""
    if len(old) * len(new) < 25_000_000:
        return Indel.normalized_similarity(old, new)
    changed = sum(edit.end - edit.start + edit.new_end - edit.new_start for edit in diff(old, new))
    return 1 - changed / (len(old) + len(new))


class Pairing:
    """Maps positions in `old` to positions in `new`, keeping order. Unequal stretches are compared on demand."""

    def __init__(self, old: Sequence[Hashable], new: Sequence[Hashable], likeness: Likeness) -> None:
        self.edits = diff(old, new)
        self._likeness = likeness
        self._alike: dict[int, dict[int, int]] = {}

    def partner(self, index: int) -> int | None:
        number = bisect.bisect_right(self.edits, index, key=lambda edit: edit.start) - 1
        if number < 0:
            return index
        edit = self.edits[number]
        if index >= edit.end:
            return index - edit.end + edit.new_end
        if number not in self._alike:
            self._alike[number] = dict(_pair_alike(edit, self._likeness))
        return self._alike[number].get(index)

    def partners(self, length: int) -> list[int | None]:
        """The partner of each position in `old`, which has this length."""
        found: list[int | None] = []
        shift = 0
        for edit in self.edits:
            found += range(len(found) + shift, edit.start + shift)
            found += map(self.partner, range(edit.start, edit.end))
            shift = edit.new_end - edit.end
        return [*found, *range(len(found) + shift, length + shift)]


def _pair_alike(edit: Edit, likeness: Likeness) -> list[tuple[int, int]]:
    """Pairs that prefer each other by a margin, and then the same within the stretches that those leave."""
    rows, columns = range(edit.start, edit.end), range(edit.new_start, edit.new_end)
    if len(rows) == len(columns) > 1:
        diagonal = list(zip(rows, columns, strict=True))
        if all(_beats_neighbours(i, j, columns, likeness) for i, j in diagonal):
            return diagonal
    if not 0 < len(rows) * len(columns) <= _MOST_COMPARISONS:
        return []
    scores = [[likeness(i, j) for j in columns] for i in rows]
    pairs = []
    pending = [Edit(0, len(rows), 0, len(columns))]
    while pending:
        start, end, left, right = pending.pop()
        table = [row[left:right] for row in scores[start:end]]
        down = [_clear_best(column) for column in zip(*table, strict=True)]
        found = in_order([(i, j) for i, j in enumerate(map(_clear_best, table)) if j >= 0 and down[j] == i])
        pairs += [(edit.start + start + i, edit.new_start + left + j) for i, j in found]
        for gap in between([(i, j, 1) for i, j in found], end - start, right - left) if found else ():
            if gap.start < gap.end and gap.new_start < gap.new_end:
                pending.append(Edit(start + gap.start, start + gap.end, left + gap.new_start, left + gap.new_end))
    return pairs


def _beats_neighbours(i: int, j: int, columns: range, likeness: Likeness) -> bool:
    score = likeness(i, j)
    return score >= ALIKE and all(likeness(i, other) <= score for other in (j - 1, j + 1) if other in columns)


def _clear_best(scores: Sequence[float]) -> int:
    best, second, *_ = sorted([*scores, 0.0, 0.0], reverse=True)
    return scores.index(best) if best >= ALIKE and best - second >= _MARGIN else -1
