"""What the rules answer: replacements in the fork's text, or a reason to stop."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from backport.merge.sequences import Edit


class Splice(NamedTuple):
    """Replaces `start` to `end` of the fork's text: lines of a file, or bytes of a statement."""

    start: int
    end: int
    text: bytes


class Unsettled(Exception):
    """A rule cannot go on without guessing. It never leaves the merge, whose answer is a conflict."""

    def __init__(self, message: str = "upstream and the fork changed the same code", kind: str = "conflict") -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind


@dataclass(frozen=True)
class Verdict:
    """What becomes of one hunk. `lines` spans it in the base and upstream; the merge by lines adds its `place` in the fork.

    It is carried if it has `splices`, a conflict if it has an `obstacle`, and otherwise needs nothing.
    """

    lines: Edit
    rule: str = ""
    splices: tuple[Splice, ...] = ()
    obstacle: Unsettled | None = None
    place: tuple[int, int] = (0, 0)
    is_code: bool = True
    has_some: bool = False


def spliced(text: bytes, splices: Iterable[Splice]) -> bytes:
    parts = []
    done = 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        if splice.start < done:
            raise Unsettled
        parts += [text[done : splice.start], splice.text]
        done = splice.end
    return b"".join([*parts, text[done:]])
