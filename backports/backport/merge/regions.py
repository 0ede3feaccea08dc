"""Turns the outcomes of a file's hunks into the merged file: settled text, with conflicts between."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from backport.merge.hunk_outcomes import LINES, PRESENT, SKIPPED, HunkGroup, HunkOutcome
from backport.model.outcome import Conflict, SeenInFork, TextMerge
from backport.model.values import replace
from backport.result import HunkResult
from backport.syntax.lines import split_lines
from backport.syntax.sequences import joined
from backport.syntax.splices import Splice

_LONGEST_QUOTE = 80


class _Piece(NamedTuple):
    """What replaces the fork's lines `start` to `end`. `stretch` is the number of the stretch that it comes from."""

    start: int
    end: int
    stretch: int
    content: bytes | Conflict


class Layout(Struct, frozen=True):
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
        hunks = tuple(hunk for stretch in stretches if not stretch.stuck for hunk in self._hunk_results(stretch))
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
            self._line_merge(stretch),
        )

    def _hunk_results(self, stretch: HunkGroup) -> list[HunkResult]:
        """An entry for each hunk that was written, and for each that was not although it has more than blank lines."""
        is_by_lines = stretch.chosen == [replace(one, is_code=stretch.chosen[0].is_code) for one in stretch.by_lines]
        results = [
            self._written(outcome) if outcome.splices else self._unwritten(outcome, is_by_lines)
            for chosen in stretch.chosen
            for outcome in (chosen, *chosen.passed_over)
            if outcome.splices or self._changes_words(outcome)
        ]
        if results and not is_by_lines:
            results[0].line_merge = self._line_merge(stretch)
        return results

    def _changes_words(self, outcome: HunkOutcome) -> bool:
        old, new = self.base[slice(*outcome.lines[:2])], self.upstream[slice(*outcome.lines[2:])]
        return b"".join(b"".join(old).split()) != b"".join(b"".join(new).split())

    def _written(self, outcome: HunkOutcome) -> HunkResult:
        return HunkResult(
            path=self.path,
            method="exact" if outcome.rule == LINES else "resolved",
            rule=outcome.rule,
            definition=self.definition_at(outcome.lines.start),
            line=outcome.splices[0].start + 1,
        )

    def _unwritten(self, outcome: HunkOutcome, is_by_lines: bool) -> HunkResult:
        """To pass over code that git would not pass over takes judgement, unless the fork has its new lines."""
        lines, is_present = outcome.lines, outcome.rule == PRESENT
        only_removes = not b"".join(self.upstream[lines.new_start : lines.new_end]).strip()
        shown = self.base[lines.start : lines.end] if only_removes else self.upstream[lines.new_start : lines.new_end]
        quote = next((line.strip() for line in shown if line.strip()), b"").decode(errors="replace")[:_LONGEST_QUOTE]
        if is_present:
            note = f"nothing to remove: the fork lacks `{quote}`" if only_removes else f"the fork has `{quote}` already"
        else:
            note = f"left out: the {'removal of' if only_removes else 'change to'} `{quote}` does not suit the fork"
        takes_judgement = outcome.is_code and not is_by_lines and (only_removes or not is_present)
        return HunkResult(
            path=self.path,
            method="resolved" if takes_judgement else "exact",
            rule=PRESENT if is_present else SKIPPED,
            definition=self.definition_at(lines.start),
            note=note,
        )

    def _line_merge(self, stretch: HunkGroup) -> str | None:
        """The diff of a clean merge by lines, if the outcomes that were chosen are something else."""
        splices = [splice for outcome in stretch.by_lines for splice in outcome.splices]
        chosen = [splice for outcome in stretch.chosen for splice in outcome.splices]
        if not splices or any(outcome.obstacle for outcome in stretch.by_lines):
            return None
        if not stretch.stuck and self._text_with(splices) == self._text_with(chosen):
            return None
        diff = []
        for splice in splices:
            diff += [b"@@ line %d @@\n" % (splice.start + 1)]
            diff += [b"-" + line for line in self.fork[splice.start : splice.end]]
            diff += [b"+" + line for line in split_lines(splice.text)]
        return b"".join(diff).decode(errors="replace")

    def _text_with(self, splices: list[Splice]) -> bytes:
        lines = list(self.fork)
        for splice in sorted(splices, key=lambda splice: splice[:2])[::-1]:
            lines[splice.start : splice.end] = [splice.text]
        return b"".join(lines)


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
