"""What every check works from: the changed files, and the trees around them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from backport.errors import BackportError
from backport.model.adapter import Adapter
from backport.model.tree import SYMLINK, Tree
from backport.syntax.sequences import Edit, diff


class Touched(Struct, frozen=True, dict=True):
    """A file before and after, where None means absent. `upstream_old` and `upstream_new` are upstream's images.

    A patch file has no images. `upstream_excerpts` are then the new sides of its hunks.
    """

    path: str
    old_path: str
    old: bytes | None
    new: bytes | None
    upstream_old: bytes | None = None
    upstream_new: bytes | None = None
    upstream_excerpts: tuple[bytes, ...] = ()

    @cached_property
    def edits(self) -> list[Edit]:
        return diff((self.old or b"").splitlines(), (self.new or b"").splitlines())

    @cached_property
    def new_lines(self) -> list[int]:
        """The written lines, and the two around each deletion. Lines count from 1."""
        return _lines((edit.new_start, edit.new_end) for edit in self.edits)

    @cached_property
    def written_lines(self) -> set[int]:
        return {line for edit in self.edits for line in range(edit.new_start + 1, edit.new_end + 1)}

    @cached_property
    def old_lines(self) -> list[int]:
        return _lines((edit.start, edit.end) for edit in self.edits)


class Context(Struct, frozen=True):
    """The fork before and after the change.

    `upstream` is upstream's tree with the fix, if at hand. It tells whether an unknown name is a library's.
    """

    before: Tree
    after: Tree
    adapter: Adapter
    upstream: Tree | None = None

    def upstream_path(self, path: str) -> str:
        """Where upstream keeps a file of the fork, if the two have their packages under different folders."""
        root = f"{self.adapter.root}/".lstrip("/")
        moved = f"{self.adapter.upstream_root}/{path.removeprefix(root)}".lstrip("/")
        return moved if self.upstream and path.startswith(root) and content(self.upstream, moved) is not None else path


def _lines(spans: Iterable[tuple[int, int]]) -> list[int]:
    return sorted({line for start, end in spans for line in (range(start + 1, end + 1) or (start, start + 1))})


def content(tree: Tree, path: str) -> bytes | None:
    """A file's text. None for a missing file, a link, or a file that a partial clone lacks."""
    try:
        file = tree.read(path)
    except BackportError:
        return None
    return file.data if file and file.mode != SYMLINK else None


def files_with_word(tree: Tree, word: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    """The files that have this whole word."""
    pattern = word_pattern([word])
    for path in tree.search([word], suffixes):
        data = content(tree, path) or b""
        if any(pattern.search(line) for line in lines_with(data, word)):
            yield path, data


def lines_with(data: bytes, word: str) -> Iterator[bytes]:
    needle, end = word.encode(), 0
    while (position := data.find(needle, end)) >= 0:
        end = data.find(b"\n", position) + 1 or len(data)
        yield data[data.rfind(b"\n", 0, position) + 1 : end]


def word_pattern(words: Iterable[str]) -> re.Pattern[bytes]:
    return re.compile(rb"\b(?:%b)\b" % b"|".join(re.escape(word.encode()) for word in words))


def lines_naming(data: bytes, words: Iterable[str]) -> list[int]:
    """The numbers of the lines that have one of these words."""
    wanted = {word.encode() for word in words}
    find = re.compile(rb"[\w\x80-\xff]+").findall
    if len(wanted) <= 4:
        rows = enumerate(data.splitlines(), 1)
        return [n for n, line in rows if any(word in line for word in wanted) and not wanted.isdisjoint(find(line))]
    return [number for number, line in enumerate(data.splitlines(), 1) if not wanted.isdisjoint(find(line))]
