"""What the matchers for Python and for other languages share.

A pattern is code with holes. `$name` takes one expression, and `$$$name`, a run, takes any number of items.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from msgspec import Struct

from backport.errors import InputError

HOLE = r"\$\$\$(?:[A-Za-z_]\w*)?|\$[A-Za-z_]\w*"
MAX_STEPS = 2_000_000

Span = tuple[int, int]


class Undecidable(InputError):
    """The source cannot be searched or edited, so neither a fit nor its absence may be concluded."""


def comments_and_holes(opaque: bytes) -> re.Pattern[str]:
    """Finds holes, and skips the comments and literals that `opaque` matches, since a `$` is only text there."""
    return re.compile(rf"{opaque.decode()}|(?P<hole>{HOLE})", re.DOTALL | re.ASCII)


def hole_name(hole: str) -> str:
    """A hole's name. Empty for `$_` and `$$$`, which capture nothing."""
    name = hole.lstrip("$")
    return "" if name == "_" else name


class Capture(Struct, frozen=True):
    """The code that a hole took. `key` ignores layout, and `needs_brackets` applies beside an operator."""

    key: str
    text: bytes
    indent: bytes = b""
    needs_brackets: bool = False


class PatternMatch(Struct, frozen=True):
    """A place that fits a pattern. Offsets are bytes, and `statement` is the span of the statement around it."""

    span: Span
    statement: Span
    captures: dict[str, Capture] = {}
    is_operand: bool = False


class SearchArea(Struct, frozen=True):
    """Where to search: one definition, or a whole file."""

    path: str
    data: bytes
    span: Span

    def line_at(self, offset: int) -> int:
        return self.data.count(b"\n", 0, offset) + 1


class Pattern(ABC):
    holes_and_comments: re.Pattern[str]
    """Finds the comments and the holes in code of this language."""

    @abstractmethod
    def find(self, area: SearchArea) -> list[PatternMatch]:
        """The places that fit, in order, and none inside another."""

    @abstractmethod
    def fits_template(self, template: str) -> bool:
        """Whether the pattern also fits this replacement."""

    def needs_brackets(self, code: bytes) -> bool:
        """Whether this code needs brackets to be an operand."""
        return False


class StepLimit:
    """Ends a search in which the holes can be filled in too many ways."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.left = MAX_STEPS

    def spend(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise Undecidable("a pattern has too many ways to fit", where=self.path, hint="Use fewer `$$$` holes.")


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def indent_at(data: bytes, offset: int) -> bytes:
    line = data[line_start(data, offset) : offset]
    return line[: len(line) - len(line.lstrip(b" \t"))]


def outermost(matches: list[PatternMatch]) -> list[PatternMatch]:
    """The matches in order, without those that lie in an earlier one."""
    kept: list[PatternMatch] = []
    for match in sorted(matches, key=lambda match: (match.span[0], -match.span[1])):
        if not kept or kept[-1].span[1] <= match.span[0]:
            kept.append(match)
    return kept
