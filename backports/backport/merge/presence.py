"""Whether the fork has a hunk already, judged from upstream's fixed code instead of from the base."""

from __future__ import annotations

import functools
from collections.abc import Callable

from backport.merge import duplicates
from backport.merge.passages import carry_passage
from backport.merge.sequences import Edit
from backport.merge.sides import Sides
from backport.merge.splices import PRESENT, Verdict
from backport.merge.steps import Passage


class Presence:
    """A fixed fork resembles upstream more than the base, so seen from there its statements are easier to pair."""

    def __init__(self, sides: Sides, is_gone: Callable[[bytes], bool]) -> None:
        self.sides, self.is_gone = sides, is_gone

    @functools.cached_property
    def _backwards(self) -> Sides:
        sides = self.sides
        return Sides(sides.upstream, sides.base, sides.fork, dict(sorted(sides.origins.items())))

    def reviewed(self, passage: Passage, verdict: Verdict) -> Verdict:
        """The verdict, or else that the hunk is present after all."""
        if not verdict.is_code or not (verdict.splices or verdict.obstacle):
            return verdict
        span = passage.span
        if duplicates.lingers(self.sides, range(span.start, span.end)):
            return verdict
        if self._stands(span) or (verdict.obstacle and self._comes_out(span)):
            return Verdict(verdict.lines, PRESENT)
        return verdict

    def _stands(self, span: Edit) -> bool:
        """Whether upstream's statements stand in the fork word for word, directly between their neighbours."""
        upstream, fork = self.sides.upstream, self.sides.fork
        new = range(span.new_start, span.new_end)
        if not all(fork.counts[upstream.sketches[index]] for index in duplicates.code_of(upstream, new)):
            return False
        partner = self._backwards.partner
        first = partner(span.new_start - 1)
        if first is None or any(partner(index) != own for own, index in enumerate([*new, new.stop], first + 1)):
            return False
        if not new and not all(self._is_same(index) for index in (new.start - 1, new.stop)):
            return False
        return all(
            partner(upstream.statements[index].parent) == fork.statements[own].parent
            and (upstream.is_docstring(index) or upstream.key(index) == fork.key(own))
            for own, index in enumerate(new, first + 1)
        )

    def _is_same(self, index: int) -> bool:
        """A neighbour that is merely alike may be the very statement that upstream removes."""
        upstream, own = self.sides.upstream, self._backwards.partner(index)
        if not 0 <= index < len(upstream) or upstream.is_closer(index):
            return True
        return own is not None and upstream.sketches[index] == self.sides.fork.sketches[own]

    def _comes_out(self, span: Edit) -> bool:
        """Whether every step of the hunk can be undone in the fork, which takes finding what it wrote."""
        if not duplicates.code_of(self.sides.upstream, range(span.new_start, span.new_end)):
            return False
        backwards = self._renamed_backwards
        mirrored = Edit(span.new_start, span.new_end, span.start, span.end)
        passage = next((one for one in backwards.passages if one.span == mirrored), None)
        if passage is None:
            return False
        verdict = carry_passage(backwards, passage)
        return bool(verdict.splices) and verdict.is_whole

    @functools.cached_property
    def _renamed_backwards(self) -> Sides:
        return self._backwards
