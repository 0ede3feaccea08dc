"""A fork's file and a hunk, prepared for searching one in the other. Positions count from 0."""

from __future__ import annotations

import bisect
import itertools
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from backport.model.change import Hunk
from backport.syntax.lines import split_lines

Span = tuple[int, int]
FULL_WEIGHT = 20
# A search stops at this many fits, and the hunk is then ambiguous whatever its neighbours say.
MANY = 64
_ONE_QUOTE = bytes.maketrans(b"'", b'"')
_WHITESPACE = string.whitespace.encode()
_PUNCTUATION = string.punctuation.encode()


def bare(line: bytes) -> bytes:
    return line.removesuffix(b"\n").removesuffix(b"\r")


def loose(line: bytes) -> bytes:
    """What a formatter leaves alone."""
    return line.translate(_ONE_QUOTE, _WHITESPACE)


def weight(line: bytes) -> int:
    """How much a line says about where it is. Blank lines and lone brackets say nothing."""
    return min(len(line.translate(None, _WHITESPACE + _PUNCTUATION)), FULL_WEIGHT)


class ForkLines:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.lines = split_lines(data)
        self.bare = [bare(line) for line in self.lines]
        self.everywhere: list[Span] = [(0, len(self.lines))]
        self._positions: defaultdict[bytes, list[int]] = defaultdict(list)
        for position, line in enumerate(self.lines):
            self._positions[loose(line)].append(position)

    def count(self, line: bytes) -> int:
        return len(self._positions.get(loose(line), ()))

    def find(self, line: bytes, spans: Sequence[Span]) -> Iterator[int]:
        """Where the line stands within these sorted spans, whatever its spacing and quotes."""
        found = self._positions.get(loose(line), [])
        for start, end in spans if found else ():
            yield from map(found.__getitem__, range(bisect.bisect_left(found, start), bisect.bisect_left(found, end)))

    def find_run(self, lines: Sequence[bytes], spans: Sequence[Span]) -> list[int]:
        """Where these lines start within the spans, one after the other, whatever their endings."""
        if not lines:
            return []
        rarest = min(range(len(lines)), key=lambda index: self.count(lines[index]))
        wanted = [bare(line) for line in lines]
        starts = (at - rarest for at in self.find(lines[rarest], [(a + rarest, b + rarest) for a, b in spans]))
        fits = (at for at in starts if self.bare[at] == wanted[0] and self.bare[at : at + len(wanted)] == wanted)
        return list(itertools.islice(fits, MANY))


class ChangedLines(NamedTuple):
    """Changed lines with no context between them, and where they start on the hunk's old side."""

    offset: int
    removed: list[bytes]
    added: list[bytes]


class Shape(Struct, frozen=True):
    """`start` is where the old side began in upstream's file."""

    hunk: Hunk
    old: list[bytes]
    new: list[bytes]
    blocks: list[ChangedLines]
    start: int

    @property
    def has_context(self) -> bool:
        return any(tag == " " for tag, _ in self.hunk.lines)

    @property
    def only_endings(self) -> bool:
        return len(self.old) == len(self.new) and list(map(bare, self.old)) == list(map(bare, self.new))

    @property
    def only_final_newline(self) -> bool:
        return self.only_endings and self.old[:-1] == self.new[:-1] and self.old[-1][-1:] != self.new[-1][-1:]

    def edges(self, side: str) -> tuple[bool, bool]:
        """Whether this side, "-" or "+", relies on the top and on the end of the file to say where the change is.

        It does where a hunk with context stops at a change that leaves no line on this side.
        """
        first, last = (
            not (block.removed if side == "-" else block.added) for block in (self.blocks[0], self.blocks[-1])
        )
        at_top, at_end = self.hunk.lines[0][0] != " ", self.hunk.lines[-1][0] != " "
        return self.has_context and at_top and first, self.has_context and at_end and last


def shape_of(hunk: Hunk) -> Shape:
    blocks = []
    offset = 0
    for is_context, group in itertools.groupby(hunk.lines, key=lambda line: line[0] == " "):
        run = list(group)
        if not is_context:
            blocks.append(ChangedLines(offset, *([text for tag, text in run if tag == side] for side in "-+")))
        offset += sum(tag != "+" for tag, _ in run)
    return Shape(hunk, hunk.old, hunk.new, blocks, max(hunk.old_start - bool(offset), 0))


class HunkSite(Struct, frozen=True):
    """Lines of the fork that a hunk may be meant for: its old side, its new side, or something like them."""

    start: int
    end: int
    is_present: bool = False
    is_exact: bool = True
    likeness: float = 1.0

    def overlaps(self, other: HunkSite) -> bool:
        return self.start < other.end and other.start < self.end
