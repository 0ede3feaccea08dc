"""Notes what an answer read of the fork, so that it can be reused for as long as that stays the same."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from backport.model.tree import STATE_FOLDER, File, Tree
from backport.read.trees import GitTree
from backport.system.cache import digest_of

_MOST_NOTED = 300


class Reads(Struct):
    """`whole` is the fork's digest. `files` is None where there were too many to note."""

    whole: str
    files: dict[str, str] | None
    listing: str | None
    searches: list[tuple[list[str], tuple[str, ...], list[str]]]


class WatchedTree(Tree):
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.read_paths: set[str] = set()
        self.listed = False
        self.searches: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}

    def read(self, path: str) -> File | None:
        self.read_paths.add(path)
        return self.tree.read(path)

    def paths(self) -> Sequence[str]:
        self.listed = True
        return self.tree.paths()

    def search(self, words: Iterable[str], suffixes: tuple[str, ...] = ("",)) -> list[str]:
        key = (tuple(words), suffixes)
        self.searches[key] = self.tree.search(*key)
        return self.searches[key]

    def was_searched_in_full(self) -> bool:
        return self.tree.was_searched_in_full()


class Content:
    """The fork as it is now, by digests."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._digests: dict[str, str] = {}

    def of(self, path: str) -> str:
        if isinstance(self.tree, GitTree):
            return str(self.tree.entries.get(path))
        if path not in self._digests:
            file = self.tree.read(path)
            self._digests[path] = f"{file.mode:o} {file.sha256}" if file else ""
        return self._digests[path]

    @cached_property
    def listing(self) -> str:
        return digest_of([path for path in self.tree.paths() if not path.startswith(f"{STATE_FOLDER}/")])

    @cached_property
    def whole(self) -> str:
        return digest_of([(path, self.of(path)) for path in self.tree.paths()])

    def noted(self, watched: WatchedTree) -> Reads:
        if len(watched.read_paths) + sum(map(len, watched.searches.values())) > _MOST_NOTED:
            return Reads(self.whole, None, None, [])
        searches = [(list(words), suffixes, found) for (words, suffixes), found in watched.searches.items()]
        files = {path: self.of(path) for path in watched.read_paths}
        return Reads(self.whole, files, self.listing if watched.listed else None, searches)

    def still_has(self, reads: Reads) -> bool:
        if reads.files is None:
            return reads.whole == self.whole
        # A file that git ignores can be read, and is no part of the whole.
        if any(self.of(path) != digest for path, digest in reads.files.items()):
            return False
        return reads.whole == self.whole or (
            reads.listing in (None, self.listing)
            and all(self.tree.search(words, suffixes) == found for words, suffixes, found in reads.searches)
        )
