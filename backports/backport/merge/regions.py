"""Turns the outcomes of a file's hunks into the merged file: settled text, with conflicts between."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backport.merge.hunk_outcomes import LINES, PRESENT, HunkGroup, HunkOutcome
from backport.model.outcome import Conflict, SeenInFork, TextMerge
from backport.result import HunkResult
from backport.syntax.sequences import joined


class _Piece(NamedTuple):
    """What replaces the fork's lines `start` to `end`. `stretch` is the number of the stretch that it comes from."""

    start: int
    end: int
    stretch: int
    content: bytes | Conflict


@dataclass(frozen=True)
class Layout:
    """Three versions of a file. `definition_at` names the definition at a line of the base, counted from 0."""

    path: str
    base: Sequence[bytes]
    upstream: Sequence[bytes]
    fork: Sequence[bytes]
    definition_at: Callable[[int], str | None]

    def merged(self, stretches: Sequence[HunkGroup]) -> TextMerge:
        """The fork's text with these stretches carried. Those that need the same lines become conflicts."""
        stretches = list(stretches)
        pieces = self._pieces(stretches)
        while overlapping := _overlapping_stretches(pieces):
            # The places that the merge by lines gives never overlap, so this loop ends.
            for number in overlapping:
                stretches[number] = stretches[number].without_judgement("two hunks claim the same lines of the fork")
            pieces = self._pieces(stretches)
        regions: list[bytes | Conflict] = []
        done = 0
        for piece in pieces:
            regions += [b"".join(self.fork[done : piece.start]), piece.content]
            done = piece.end
        settled = [outcome for stretch in stretches if not stretch.stuck for outcome in stretch.chosen]
        hunks = tuple(self._hunk_result(outcome) for outcome in settled if outcome.splices)
        seen = SeenInFork(
            lacked_code=any(one.splices and one.is_code for one in settled),
            had_code=any(one.rule == PRESENT and one.is_code for one in settled),
            had_any=any(one.rule == PRESENT for one in settled),
        )
        return TextMerge((*regions, b"".join(self.fork[done:])), hunks, seen)

    def _pieces(self, stretches: Sequence[HunkGroup]) -> list[_Piece]:
        pieces = []
        for number, stretch in enumerate(stretches):
            if stretch.stuck:
                start, end = stretch.by_lines[0].place[0], stretch.by_lines[-1].place[1]
                pieces.append(_Piece(start, end, number, self._conflict(stretch, start, end)))
            else:
                splices = (splice for outcome in stretch.chosen for splice in outcome.splices)
                pieces += [_Piece(splice.start, splice.end, number, splice.text) for splice in splices]
        return sorted(pieces, key=lambda piece: piece[:2])

    def _conflict(self, stretch: HunkGroup, start: int, end: int) -> Conflict:
        first = stretch.stuck[0]
        assert first.obstacle is not None
        lines = joined(stretch.by_lines[0].lines, stretch.by_lines[-1].lines)
        blamed = joined(first.lines, stretch.stuck[-1].lines)
        top = max(min(blamed.start + 1, len(self.base)), 1)
        return Conflict(
            self.path,
            first.obstacle.message,
            first.obstacle.kind,
            self.definition_at(first.lines.start),
            b"".join(self.base[lines.start : lines.end]),
            b"".join(self.upstream[lines.new_start : lines.new_end]),
            b"".join(self.fork[start:end]),
            self.path,
            (top, max(blamed.end, top)) if self.base else None,
        )

    def _hunk_result(self, outcome: HunkOutcome) -> HunkResult:
        return HunkResult(
            path=self.path,
            method="exact" if outcome.rule == LINES else "resolved",
            rule=outcome.rule,
            definition=self.definition_at(outcome.lines.start),
            line=outcome.splices[0].start + 1,
        )


def _overlapping_stretches(pieces: list[_Piece]) -> set[int]:
    """The numbers of the stretches with a piece that overlaps another. `pieces` are in order."""
    overlapping: set[int] = set()
    furthest = None
    for piece in pieces:
        if furthest and piece.start < furthest.end:
            overlapping |= {piece.stretch, furthest.stretch}
        if furthest is None or piece.end > furthest.end:
            furthest = piece
    return overlapping
