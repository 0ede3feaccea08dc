"""Trees on disk and in git. Each remembers what it read, so a plan sees one state of a file throughout."""

from __future__ import annotations

import os
import stat
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from backport.errors import BackportError
from backport.model import limits
from backport.model.tree import EXECUTABLE, REGULAR, STATE_FOLDER, SYMLINK, File, Tree
from backport.read.entries import FOLDER, SUBMODULE, Entry, Index, folder_entries, read_index, tree_entries
from backport.read.search import Searcher
from backport.system.blobs import blobs_of
from backport.system.git import Git

PRIVATE_FOLDER = f"{STATE_FOLDER}/state"
_LARGEST_KEPT = 32 << 20


def read_file(location: str | Path) -> File | None:
    """What is there now. A symbolic link is not followed, and a folder, a pipe or a device is no file."""
    try:
        status = os.lstat(location)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return File(os.readlink(os.fsencode(location)), SYMLINK)  # noqa: PTH115 (a Path would tidy the text)
    if not stat.S_ISREG(status.st_mode):
        return None
    limits.check_size(status.st_size, limits.MAX_FILE_BYTES, str(location))
    with open(location, "rb", buffering=0) as stream:  # noqa: PTH123 (a Path costs more than reading a small file)
        return File(stream.readall(), EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR)


class StoredTree(Tree):
    """The memory that all trees outside this process share.

    Reading a file whose content a clone lacks is a fault. A search goes on without it, and lists it in `unsearched`.
    """

    def __init__(self) -> None:
        self._files: dict[str, File | None] = {}
        self._paths: list[str] | None = None
        self.unsearched: set[str] = set()
        self._searchers: dict[tuple[str, ...], Searcher] = {}

    @abstractmethod
    def load(self, path: str) -> File | None:
        """Read past the memory."""

    @abstractmethod
    def _list(self) -> Iterable[str]: ...

    def prefetch(self, paths: Iterable[str]) -> set[str]:
        """Get these files into a partial clone at once. Returns those that it still lacks."""
        return set()

    def _load_many(self, paths: Sequence[str]) -> None:
        """Get any of these files into the memory, if that is quicker than to read each."""

    def forget(self) -> None:
        """The tree may have changed."""
        StoredTree.__init__(self)

    def read(self, path: str) -> File | None:
        if path in self._files:
            return self._files[path]
        file = self.load(path)
        if not file or len(file.data) <= _LARGEST_KEPT:
            self._files[path] = file
        return file

    def paths(self) -> Sequence[str]:
        if self._paths is None:
            self._paths = sorted(self._list())
        return self._paths

    def search(self, words: Iterable[str], suffixes: tuple[str, ...] = ("",)) -> list[str]:
        needles = [word.encode(errors="surrogateescape") for word in words]
        return self.searcher(suffixes).search(needles) if needles else []

    def was_searched_in_full(self) -> bool:
        return not self.unsearched

    def searcher(self, suffixes: tuple[str, ...]) -> Searcher:
        if suffixes not in self._searchers:
            self._searchers[suffixes] = Searcher(self._contents([p for p in self.paths() if p.endswith(suffixes)]))
        return self._searchers[suffixes]

    def _contents(self, paths: list[str]) -> dict[str, bytes]:
        self.unsearched |= self.prefetch(path for path in paths if path not in self._files)
        self._load_many([path for path in paths if path not in self._files and path not in self.unsearched])
        contents = {}
        for path in paths:
            try:
                if path not in self.unsearched and (file := self.read(path)):
                    contents[path] = file.data
            except (BackportError, PermissionError):
                self.unsearched.add(path)
        return contents


class FolderTree(StoredTree):
    """A plain folder. As in git, what lies behind a link that leaves it is not part of it."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.root = folder
        self._real = os.path.realpath(folder).rstrip("/")
        self._inside: dict[str, bool] = {"": True}

    @property
    def folder(self) -> Path | None:
        return self.root

    def forget(self) -> None:
        super().forget()
        self._inside = {"": True}

    def load(self, path: str) -> File | None:
        parent = path.rpartition("/")[0]
        if "\0" in path or path.startswith("/"):
            return None
        if parent not in self._inside:
            real = f"{os.path.realpath(f'{self._real}/{parent}')}/"
            self._inside[parent] = real.startswith(f"{self._real}/") and "/.git/" not in real[len(self._real) :]
        return read_file(f"{self._real}/{path}") if self._inside[parent] else None

    def _list(self) -> Iterable[str]:
        return self._walk("")

    def _walk(self, start: str) -> Iterable[str]:
        waiting = [start]
        while waiting:
            prefix = waiting.pop()
            with os.scandir(f"{self._real}/{prefix}") as children:
                for child in children:
                    path = prefix + child.name
                    if child.name in (".git", "__pycache__") or path == PRIVATE_FOLDER:
                        continue
                    if child.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")
                    elif child.is_symlink() or child.is_file():
                        yield path


class CheckoutTree(FolderTree):
    """A work tree, or a folder of one, with uncommitted edits. Files outside a sparse checkout come from the index.

    Ignored files can be read and are not listed, so that a build folder or a virtual environment is not searched.
    """

    def __init__(self, git: Git) -> None:
        super().__init__(git.folder)
        self.git = git
        self._blobs = blobs_of(git)

    def forget(self) -> None:
        super().forget()
        vars(self).pop("index", None)
        vars(self).pop("hidden", None)

    @cached_property
    def index(self) -> Index:
        return read_index(self.git)

    @cached_property
    def hidden(self) -> set[str]:
        """The files outside a sparse checkout."""
        skipped = (path for path in self.index.skipped if self.index.entries[path].mode != SUBMODULE)
        return {path for path in skipped if not os.path.lexists(f"{self._real}/{path}")}

    @property
    def folder(self) -> Path | None:
        return None if self.hidden else self.root

    @cached_property
    def _trusts_modes(self) -> bool:
        return self.git.flag("core.fileMode", default=True)

    def load(self, path: str) -> File | None:
        file, entry = super().load(path), self.index.entries.get(path)
        if entry and not file and path in self.hidden:
            return File(self._blobs.read(entry.blob, path), entry.mode)
        if entry and file and {file.mode, entry.mode} == {REGULAR, EXECUTABLE} and not self._trusts_modes:
            return File(file.data, entry.mode)
        return file

    def prefetch(self, paths: Iterable[str]) -> set[str]:
        return self._blobs.prefetch({path: self.index.entries[path].blob for path in self.hidden.intersection(paths)})

    def _list(self) -> Iterable[str]:
        untracked = os.fsdecode(self.git.run("ls-files", "--others", "--exclude-standard", "-z")).split("\0")
        found = {path for path in (*self.index.entries, *untracked) if self._is_file(path)}
        state = self.root / STATE_FOLDER
        if state.is_dir() and not state.is_symlink():  # Records count even where they are ignored.
            found.update(self._walk(f"{STATE_FOLDER}/"))
        return found | self.hidden

    def _is_file(self, path: str) -> bool:
        try:
            return not stat.S_ISDIR(os.lstat(f"{self._real}/{path}").st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return False


class GitTree(StoredTree):
    """The tree of one commit, by its full id, or of the folder `prefix` in it. No filter is applied."""

    def __init__(self, git: Git, commit: str, prefix: str = "") -> None:
        super().__init__()
        self.git = git
        self.commit = commit
        self.prefix = prefix
        self._blobs = blobs_of(git)
        self._folders: dict[str, dict[str, Entry]] = {}

    def forget(self) -> None:
        super().forget()
        vars(self).pop("entries", None)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {
            path.removeprefix(self.prefix): entry
            for path, entry in tree_entries(self.git, self.commit).items()
            if entry.mode != SUBMODULE and path.startswith(self.prefix)
        }

    def load(self, path: str) -> File | None:
        entry = self.entries.get(path) if "entries" in vars(self) else self.entry(path)
        return File(self._blobs.read(entry.blob, path), entry.mode) if entry and entry.mode != SUBMODULE else None

    def entry(self, path: str) -> Entry | None:
        """Of a file or a submodule."""
        entry = self._entry(self.prefix + path)
        return entry if entry and entry.mode != FOLDER else None

    def _entry(self, path: str) -> Entry | None:
        """From the folders on the way alone, since listing an engine takes longer than most merges."""
        folder, slash, name = path.rpartition("/")
        if folder + slash not in self._folders:
            above = self._entry(folder) if slash else Entry(FOLDER, f"{self.commit}^{{tree}}")
            data = self._blobs.read(above.blob, folder) if above and above.mode == FOLDER else b""
            self._folders[folder + slash] = folder_entries(data, len(self.commit) // 2)
        return self._folders[folder + slash].get(name)

    def prefetch(self, paths: Iterable[str]) -> set[str]:
        return self._blobs.prefetch({p: self.entries[p].blob for p in paths if p in self.entries}, self.commit)

    def _load_many(self, paths: Sequence[str]) -> None:
        entries = {path: self.entries[path] for path in paths}
        contents = self._blobs.read_many([entry.blob for entry in entries.values()])
        self._files |= {
            path: File(contents[one.blob], one.mode) for path, one in entries.items() if one.blob in contents
        }

    def _list(self) -> Iterable[str]:
        return self.entries
