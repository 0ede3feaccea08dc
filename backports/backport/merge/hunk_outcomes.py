"""The outcome of one hunk: replacements in the fork's text, or a reason to stop."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec import Struct

from backport.syntax.sequences import Edit
from backport.syntax.splices import Splice

LINES = "lines"
PRESENT = "present"
SKIPPED = "skipped"


class Unsettled(Exception):
    """Raised where a rule would have to guess. The merge catches it and reports a conflict."""

    def __init__(self, message: str = "upstream and the fork changed the same code", kind: str = "conflict") -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind


class WouldMisread(Unsettled):
    """Joining both sides' edits would change what one of them means, even where their lines merge cleanly."""


@dataclass(frozen=True)
class HunkOutcome:
    """What becomes of one hunk, which `lines` spans in the base and upstream.

    It is carried if it has `splices`, a conflict if it has an `obstacle`, and otherwise needs nothing. The merge by
    lines adds its `place` in the fork. `has_some` says that the fork has part of it, so that its lines must not go in
    as they are, and `is_whole` that each of its changes to code was made. `passed_over` are the parts of a carried
    hunk that needed nothing.
    """

    lines: Edit
    rule: str = ""
    splices: tuple[Splice, ...] = ()
    obstacle: Unsettled | None = None
    place: tuple[int, int] = (0, 0)
    is_code: bool = True
    has_some: bool = False
    is_whole: bool = False
    passed_over: tuple[HunkOutcome, ...] = ()

    def __post_init__(self) -> None:
        if self.obstacle:  # Its traceback would keep the parsed files alive, in a cycle.
            self.obstacle.__traceback__ = self.obstacle.__context__ = None


class HunkGroup(Struct, frozen=True):
    """Hunks that are settled together: their outcomes in the merge by lines, and the outcomes that were chosen."""

    by_lines: list[HunkOutcome]
    chosen: list[HunkOutcome]

    @property
    def stuck(self) -> list[HunkOutcome]:
        """The chosen outcomes that are conflicts."""
        return [outcome for outcome in self.chosen if outcome.obstacle]

    def without_judgement(self, reason: str) -> HunkGroup:
        """Returns the group as a conflict with this reason, unless the merge by lines settled all of it."""
        if self.stuck or all(outcome.rule == LINES or not outcome.splices for outcome in self.chosen):
            return self
        return HunkGroup(self.by_lines, [HunkOutcome(self.chosen[0].lines, obstacle=Unsettled(reason))])
