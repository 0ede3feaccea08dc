"""Replacements in a text, and the one function that makes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Splice(NamedTuple):
    """Replaces `start` to `end` with `text`. They count bytes, or lines where the caller says so."""

    start: int
    end: int
    text: bytes = b""


class Overlap(Exception):
    """Two splices claim the same part of a text."""


def spliced(text: bytes, splices: Iterable[Splice], *, on_overlap: Literal["raise", "keep-outer"] = "raise") -> bytes:
    """Returns the text with these replacements. With `keep-outer`, deletions that overlap are joined."""
    direction = -1 if on_overlap == "keep-outer" else 1
    parts = []
    done = 0
    for splice in sorted(splices, key=lambda splice: (splice.start, direction * splice.end)):
        if splice.start >= done:
            parts += [text[done : splice.start], splice.text]
            done = splice.end
        elif on_overlap == "raise":
            raise Overlap
        elif not splice.text:
            done = max(done, splice.end)
    return b"".join([*parts, text[done:]])
