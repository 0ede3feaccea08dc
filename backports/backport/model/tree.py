"""A read-only view of a source tree, which is all that the pure stages know of a target."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000

STATE_FOLDER = ".backport"


class File(Struct, frozen=True):
    """Content and git mode. A symbolic link's content is the path that it points to."""

    data: bytes
    mode: int = REGULAR

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


Files = Mapping[str, File | None]
"""New contents by path. None means that the file is absent."""


class Tree(ABC):
    """Paths are relative to the root and use forward slashes."""

    @property
    def folder(self) -> Path | None:
        """A folder on disk that holds exactly this tree, if there is one."""
        return None

    @abstractmethod
    def read(self, path: str) -> File | None: ...

    @abstractmethod
    def paths(self) -> Sequence[str]:
        """Every file, sorted."""

    def search(self, words: Iterable[str], suffixes: tuple[str, ...] = ("",)) -> list[str]:
        """The files with one of these endings that contain any of the words, as plain substrings."""
        needles = [word.encode() for word in words]
        files = ((path, self.read(path)) for path in self.paths() if path.endswith(suffixes))
        return [path for path, file in files if file and any(needle in file.data for needle in needles)]

    def was_searched_in_full(self) -> bool:
        """False if a search had to pass over a file, as in a clone that lacks its content."""
        return True


class MemoryTree(Tree):
    def __init__(self, files: Mapping[str, File]) -> None:
        self.files = files

    def read(self, path: str) -> File | None:
        return self.files.get(path)

    def paths(self) -> Sequence[str]:
        return sorted(self.files)


class Overlay(Tree):
    """A tree as it would be after some writes. Overlays of overlays flatten, so `base` is never one."""

    base: Tree
    files: Files

    def __init__(self, base: Tree, files: Files) -> None:
        if isinstance(base, Overlay):
            files = {**base.files, **files}
            base = base.base
        self.base = base
        self.files = files

    def read(self, path: str) -> File | None:
        return self.files[path] if path in self.files else self.base.read(path)

    def paths(self) -> Sequence[str]:
        kept = (path for path in self.base.paths() if path not in self.files)
        return sorted([*kept, *self._written().paths()])

    def search(self, words: Iterable[str], suffixes: tuple[str, ...] = ("",)) -> list[str]:
        words = list(words)
        kept = (path for path in self.base.search(words, suffixes) if path not in self.files)
        return sorted([*kept, *self._written().search(words, suffixes)])

    def was_searched_in_full(self) -> bool:
        return self.base.was_searched_in_full()

    def _written(self) -> MemoryTree:
        return MemoryTree({path: file for path, file in self.files.items() if file})
