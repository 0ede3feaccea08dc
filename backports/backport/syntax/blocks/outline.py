"""Says of each line of a file which block it is in, and what remains of it without comments."""

from __future__ import annotations

import bisect
import codecs
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from backport.syntax.blocks.languages import BlockLanguage
from backport.syntax.blocks.model import Block, BlockPath, Parsed, Title, describe, nest, title_text
from backport.syntax.lines import split_lines

LARGEST_FILE = 2_000_000
"""Bytes. The blocks of a larger file are not read."""

_DEEPEST = 40
_LONGEST_OPENER = 300
# Such a line continues the block whose opener is indented as far: it closes a bracket, or is an item of the key's list.
_CONTINUATION = re.compile(rb"\s*(?:[\])}]|\{$|where\b|end\w+ *\()")
_LIST_ITEM = re.compile(rb" *-(?: |$)")
_STRING = rb'"(?:[^"\\\n]|\\.)*"|' + rb"'[^'\n]*'"
_COMMENT_TO_SPACES = b" " * 10 + b"\n" + b" " * 245


@functools.lru_cache(maxsize=8)
def parse_blocks(language: BlockLanguage, data: bytes) -> Parsed:
    return language.parse(data.removeprefix(codecs.BOM_UTF8))


class BlockOutline:
    """A file's lines, counted from 0, and its blocks.

    With `by_layout`, blocks come from the language's openers and the indentation, which works on any part of a file.
    Blocks with a title among `ignored` then do not count, and their lines belong to the block around them.
    Siblings with one title have one path, so a path can have several spans.
    """

    def __init__(self, language: BlockLanguage, data: bytes, *, by_layout: bool, ignored: BlockPath = ()) -> None:
        self.lines = split_lines(data)
        text = bytearray(data.removeprefix(codecs.BOM_UTF8))
        comments = _comments_by_pattern(language, bytes(text)) if by_layout else parse_blocks(language, data).comments
        for start, end in comments:
            text[start:end] = text[start:end].translate(_COMMENT_TO_SPACES)
        blanked = split_lines(bytes(text)) or [b""] * len(self.lines)
        self._offsets = [0, *itertools.accumulate(map(len, blanked))]
        self.code = [line.rstrip() for line in blanked]
        self.comments = [self._lines_of(start, end) for start, end in comments]
        self.paths: list[BlockPath] = [()] * len(self.lines)
        self.spans: defaultdict[BlockPath, list[tuple[int, int]]] = defaultdict(list)
        self.children: defaultdict[BlockPath, list[BlockPath]] = defaultdict(list)
        self.unique: set[BlockPath] = set()
        if by_layout:
            self._add((), nest(block for block in self._blocks_by_layout(language) if block.title not in ignored))
        else:
            self._add((), parse_blocks(language, data).blocks)

    def opened_above(self, line: int, limit: int) -> BlockPath:
        """The blocks around a line that begin above the line `limit`."""
        path = self.paths[line]
        while path and not any(start < limit and line < end for start, end in self.spans[path]):
            path = path[:-1]
        return path

    def name_at(self, line: int) -> str | None:
        """The name of the innermost block at a line, for messages."""
        return describe(self.paths[min(line, len(self.paths) - 1)]) or None if self.paths else None

    def _lines_of(self, start: int, end: int) -> tuple[int, int]:
        return bisect.bisect_right(self._offsets, start) - 1, bisect.bisect_left(self._offsets, end)

    def _add(self, parent: BlockPath, blocks: list[Block]) -> None:
        for block in blocks if len(parent) < _DEEPEST else ():
            path = (*parent, block.title)
            start, end = self._lines_of(block.start, block.end)
            # Comments and blank lines at a block's end usually belong to what follows. A document has them all.
            while block.title.name and end > start + 1 and not self.code[end - 1]:
                end -= 1
            if path not in self.spans:
                self.children[parent].append(path)
            if block.is_unique:
                self.unique.add(path)
            self.spans[path].append((start, end))
            self.paths[start:end] = [path] * (end - start)
            self._add(path, block.children)

    def _blocks_by_layout(self, language: BlockLanguage) -> Iterator[Block]:
        unclosed: list[tuple[bytes, Block]] = []
        for number, line in enumerate(self.code):
            if not line:
                continue
            title = opened_title(language, line)
            while unclosed and (title if language.is_flat else not is_within(line, unclosed[-1][0])):
                unclosed.pop()[1].end = self._offsets[number]
            if title:
                unclosed.append((line, Block(title, self._offsets[number], self._offsets[-1])))
                yield unclosed[-1][1]


def _comments_by_pattern(language: BlockLanguage, text: bytes) -> list[tuple[int, int]]:
    found = re.finditer(rb"%b|(?P<comment>%b)" % (_STRING, language.comment), text)
    return [match.span() for match in found if match["comment"]]


def opened_title(language: BlockLanguage, line: bytes) -> Title | None:
    """The title of the block that a line without comments begins, judged by that line alone."""
    for opener in language.openers:
        if found := re.match(opener, line[:_LONGEST_OPENER]):
            return Title(title_text(found["name"]), title_text(found.groupdict().get("label") or b""))
    return None


def is_within(line: bytes, opener: bytes) -> bool:
    """Whether a line's indentation puts it in the block that an earlier line began."""
    depth, opener_depth = (len(text) - len(text.lstrip()) for text in (line, opener))
    if depth != opener_depth:
        return depth > opener_depth
    return bool(_CONTINUATION.match(line) or (_LIST_ITEM.match(line) and not _LIST_ITEM.match(opener)))
