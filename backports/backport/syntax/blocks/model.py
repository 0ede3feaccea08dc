"""What a parser finds in a file: blocks, comments and the first error."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct


class Title(NamedTuple):
    """What tells a block from its siblings.

    A block with another `name` is another block. The `label` tells namesakes apart, and a fork may have reworded it:
    it is the condition of an `if`, the `cfg` of a Rust function, or the first value of a list item.
    """

    name: str
    label: str = ""


BlockPath = tuple[Title, ...]
"""The titles of a block and of those around it, the outermost first. The whole file has the empty path."""


@dataclass(eq=False)
class Block:
    """A function, key, table, branch or build stage, from byte `start` to byte `end`.

    `is_unique` means that no sibling may have the same title. `value` is the start of a key's value.
    """

    title: Title
    start: int
    end: int
    is_unique: bool = False
    value: str = ""
    children: list[Block] = field(default_factory=list)


class ParseError(NamedTuple):
    """`line` counts from 1."""

    message: str
    line: int | None = None


class Parsed(Struct, frozen=True):
    """`blocks` are the outermost ones, and `comments` are spans of bytes."""

    blocks: list[Block]
    comments: list[tuple[int, int]]
    error: ParseError | None = None


def nest(blocks: Iterable[Block]) -> list[Block]:
    """Makes each block a child of the smallest one around it, and returns the outermost."""
    outermost: list[Block] = []
    enclosing: list[Block] = []
    for block in sorted(blocks, key=lambda block: (block.start, -block.end)):
        while enclosing and enclosing[-1].end <= block.start:
            enclosing.pop()
        (enclosing[-1].children if enclosing else outermost).append(block)
        enclosing.append(block)
    return outermost


def title_text(text: bytes) -> str:
    """A name or label without the spacing and quotes that a formatter may change."""
    return " ".join(text.decode(errors="replace").replace('"', "").replace("'", "").split())


def describe(path: BlockPath) -> str:
    """A block's name for messages, such as `jobs.serve.steps[build]`."""
    text = ""
    for name, label in path:
        if name:
            text += f"{'' if name.startswith('[') else '.'}{name}{f'({label})' if label else ''}"
    return text.removeprefix(".")
