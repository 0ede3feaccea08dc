"""A copy of the fork that is switched from one side of a proof to the other, and keeps its bytecode and its build."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from backport.model.tree import Files, Tree
from backport.prove.scratch import available_files, copy_tree, scratch_folder, split_overlay, write_files
from backport.prove.shared import Shared
from backport.read.trees import read_file
from backport.system.cache import cache_folder


class WorkingCopy:
    """Holds one tree at a time in `folder`, or `only` these folders and files of it."""

    def __init__(self, folder: Path, only: Collection[str] = ()) -> None:
        self.folder = folder
        self._only = only
        self._held: Tree | None = None
        self._is_intact = True

    def forget_if_spoilt(self) -> None:
        """After tests that changed what could not be put back, such as a built file, the next tree is copied anew."""
        if not self._is_intact:
            self._held, self._is_intact = None, True

    def hold(self, tree: Tree) -> None:
        """Writes only the files that differ, so that a build sees only those as new."""
        base, changed = split_overlay(tree)
        if self._held and split_overlay(self._held)[0] is base:
            self._write({path: tree.read(path) for path in {*changed, *split_overlay(self._held)[1]}})
        else:
            self._fill(tree)
        self._held = tree

    def _fill(self, tree: Tree) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        copy_tree(tree, self.folder, self._only)

    def _write(self, files: Files) -> None:
        differing = {path: file for path, file in files.items() if file != read_file(self.folder / path)}
        write_files(self.folder, differing)
        self.remove_bytecode(differing)
        # A folder that only the other side has would be imported as a package.
        for path in (path for path, file in differing.items() if file is None):
            with contextlib.suppress(OSError):
                ((self.folder / path).parent / "__pycache__").rmdir()
            with contextlib.suppress(OSError):
                os.removedirs((self.folder / path).parent)

    def bytecode_of(self, path: str) -> list[Path]:
        file = self.folder / path
        return list(file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*")) if file.suffix == ".py" else []

    def remove_bytecode(self, paths: Iterable[str]) -> None:
        """Python would take a file of the same size, written in the same second, for the one that it has compiled."""
        for path in paths:
            for compiled in self.bytecode_of(path):
                compiled.unlink()

    @contextlib.contextmanager
    def restored_afterwards(self) -> Iterator[None]:
        """Removes what tests leave in the block, and puts back the files of the tree that they change."""
        assert self._held
        before, folders_before = self._survey()
        was_intact, self._is_intact = self._is_intact, False
        yield
        after, folders_after = self._survey()
        touched = {path for path in {*before, *after} if before.get(path) != after.get(path)}
        files = {path: self._held.read(path) if path in before else None for path in touched}
        restorable = {path: file for path, file in files.items() if file or path not in before}
        for folder in folders_after - folders_before:  # Even an empty one can be imported.
            shutil.rmtree(folder, ignore_errors=True)
        self._write(restorable)
        self._is_intact = was_intact and len(restorable) == len(files)

    def _survey(self) -> tuple[dict[str, tuple[int, int, int]], set[str]]:
        """The time, size and mode of each file, and the folders."""
        stamps, parents = {}, set()
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if name != "__pycache__"]
            parents.add(parent)
            prefix = f"{parent}/"[len(str(self.folder)) + 1 :]
            for name in names:
                status = os.lstat(f"{parent}/{name}")
                stamps[prefix + name] = status.st_mtime_ns, status.st_size, status.st_mode
        return stamps, parents


class KeptCopy(WorkingCopy):
    """A copy that outlives the proof, with whatever a build put there. A list beside it names the tree's files."""

    def _fill(self, tree: Tree) -> None:
        super()._fill(tree)
        # Files that were built in the fork come along, and must not look newer than their sources.
        for path in tree.paths():
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.folder / path, follow_symlinks=False)

    def hold(self, tree: Tree) -> None:
        listing = self.folder.with_name("files.json")
        if not listing.is_file() or not self.folder.is_dir():
            self._fill(tree)
            self._held = tree
        elif not self._held or split_overlay(self._held)[0] is not split_overlay(tree)[0]:
            gone = set(json.loads(listing.read_text())).difference(tree.paths())
            listing.unlink()
            self._write({**dict.fromkeys(gone), **dict(available_files(tree, tree.paths()))})
            self._held = tree
        else:
            listing.unlink()
            super().hold(tree)
        # Without the list, the next run starts afresh. So an interrupted one leaves nothing half written.
        draft = listing.with_suffix(".draft")
        draft.write_text(json.dumps(list(tree.paths())))
        draft.replace(listing)


def shared_copy(shared: Shared, only: Collection[str]) -> WorkingCopy:
    """The copy that the run's earlier fixes used, so that a series copies the fork once."""

    def make() -> WorkingCopy:
        return WorkingCopy(shared.enter_context(scratch_folder()) / "tree", only)

    copy = shared.once(("copy", *sorted(only)), make)
    copy.forget_if_spoilt()
    return copy


@contextlib.contextmanager
def kept_copy(key: str) -> Iterator[KeptCopy]:
    """The copy with this key in the user's cache. A second process waits until the block ends."""
    home = cache_folder(f"builds/{key[:16]}").resolve()
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield KeptCopy(home / "tree")
