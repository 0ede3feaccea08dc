"""One version of a file as lines that know their block."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from backport.syntax.blocks.model import BlockPath
from backport.syntax.blocks.outline import BlockOutline

Code = tuple[BlockPath, bytes]
"""A line's block, and its text without comments."""


class Line(NamedTuple):
    """A line that is equal only to the same text in the same block. `code` is the text without its comments."""

    block: BlockPath
    code: bytes
    text: bytes


class Version:
    """The base, upstream or the fork. A block goes by its identity: its path in the first version that had it."""

    def __init__(self, outline: BlockOutline, identities: dict[BlockPath, BlockPath]) -> None:
        self.lines = list(map(Line, map(identities.__getitem__, outline.paths), outline.code, outline.lines))
        self.spans: dict[BlockPath, list[tuple[int, int]]] = {}
        for path, spans in outline.spans.items():
            self.spans.setdefault(identities[path], []).extend(spans)
        self.unique = {identities[path] for path in outline.unique}
        self.titles = {identity: path[-1] for path, identity in identities.items() if path}

    @functools.cached_property
    def counts(self) -> Counter[Code]:
        return Counter(code_of(self.lines))

    def code_in(self, block: BlockPath) -> list[Code]:
        return [line for start, end in self.spans.get(block, ()) for line in code_of(self.lines[start:end])]


def code_of(lines: Sequence[Line]) -> list[Code]:
    """The lines without comments and blank lines."""
    return [(line.block, line.code) for line in lines if line.code]


def outside_in(path: BlockPath) -> list[BlockPath]:
    """Each block around the one at this path, from the outermost, and then that block."""
    return [path[:length] for length in range(1, len(path) + 1)]


def blocks_around(lines: Sequence[Line]) -> list[BlockPath]:
    """Each named block that holds code among these lines."""
    paths = dict.fromkeys(line.block for line in lines if line.code)
    return list(dict.fromkeys(block for path in paths for block in outside_in(path) if block[-1].name))
