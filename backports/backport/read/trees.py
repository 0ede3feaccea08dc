"""Trees on disk and in git."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from backport.errors import EnvironmentFault
from backport.git import Git
from backport.tree import EXECUTABLE, REGULAR, SYMLINK, File, Tree


class FolderTree(Tree):
    folder: Path

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, path: str) -> File | None:
        location = self.folder / path
        try:
            mode = location.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return File(os.fsencode(location.readlink()), SYMLINK)
        if not stat.S_ISREG(mode):
            return None
        return File(location.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)

    def paths(self) -> Sequence[str]:
        return self._paths

    @cached_property
    def _paths(self) -> list[str]:
        found = []
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
            found += [os.path.relpath(f"{parent}/{name}", self.folder) for name in names]
        return sorted(found)


class GitTree(Tree):
    """The tree of one commit."""

    def __init__(self, git: Git, commit: str) -> None:
        self.git = git
        self.commit = commit

    @cached_property
    def entries(self) -> dict[str, tuple[int, str]]:
        """Mode and blob id by path."""
        entries = {}
        for row in self.git.run("ls-tree", "-r", "-z", "--full-tree", self.commit).split(b"\0")[:-1]:
            head, _, path = row.partition(b"\t")
            mode, kind, blob = head.split()
            if kind == b"blob":
                entries[os.fsdecode(path)] = (int(mode, 8), blob.decode())
        return entries

    def read(self, path: str) -> File | None:
        if path not in self.entries:
            return None
        mode, blob = self.entries[path]
        data = self.git.objects([blob])[blob]
        if data is None:
            raise EnvironmentFault("the repository lacks this file's content", where=path)
        return File(data, mode)

    def paths(self) -> Sequence[str]:
        return sorted(self.entries)
