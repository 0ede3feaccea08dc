"""Copies of a tree that a test or a build may do anything to."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from backport.errors import BackportError, EnvironmentFault
from backport.model.tree import EXECUTABLE, STATE_FOLDER, SYMLINK, File, Files, Overlay, Tree
from backport.read.trees import StoredTree

_SUBMODULE = re.compile(r'^\s*path\s*=\s*"?([^"/\s][^"\n]*?)"?\s*$', re.MULTILINE)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        holder = tempfile.TemporaryDirectory(prefix="backport-", ignore_cleanup_errors=True)
    except OSError as error:
        raise _no_room(error) from error
    with holder as name:
        yield Path(name).resolve()


@contextlib.contextmanager
def scratch_copy(tree: Tree, only: Collection[str] = ()) -> Iterator[Path]:
    """A folder that holds the tree, or `only` these folders and files of it, until the block ends."""
    with scratch_folder() as holder:
        copy_tree(tree, holder / "tree", only)
        yield holder / "tree"


def split_overlay(tree: Tree) -> tuple[Tree, Files]:
    return (tree.base, tree.files) if isinstance(tree, Overlay) else (tree, {})


def copy_tree(tree: Tree, folder: Path, only: Collection[str] = ()) -> None:
    base, changed = split_overlay(tree)
    prefixes = tuple(f"{name}/" for name in only) or ("",)
    paths = [path for path in base.paths() if f"{path}/".startswith(prefixes) and path not in changed]
    paths = [path for path in paths if not path.startswith(f"{STATE_FOLDER}/records/")]
    try:
        folder.mkdir()
        if base.folder:
            _copy_folder(base.folder, folder, paths, changed)
        else:
            for path, file in available_files(base, paths):
                _write(folder / path, file)
        write_files(folder, changed)
    except OSError as error:
        raise _no_room(error) from error


def available_files(tree: Tree, paths: Collection[str]) -> Iterator[tuple[str, File]]:
    """These files, less those that a partial clone lacks and those that are too large to read."""
    base = split_overlay(tree)[0]
    lacking = base.prefetch(paths) if isinstance(base, StoredTree) else set()
    for path in paths:
        try:
            file = None if path in lacking else tree.read(path)
        except BackportError:
            continue
        if file:
            yield path, file


def write_files(folder: Path, files: Files) -> None:
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        location = folder / path
        if not location.parent.resolve().is_relative_to(folder):
            raise EnvironmentFault("lies behind a link that leaves the scratch copy", where=path)
        if location.is_dir() and not location.is_symlink():
            if file:
                shutil.rmtree(location)
        elif os.path.lexists(location):
            location.unlink()
        if file:
            _write(location, file)


def _write(location: Path, file: File) -> None:
    location.parent.mkdir(parents=True, exist_ok=True)
    if file.mode == SYMLINK:
        location.symlink_to(os.fsdecode(file.data))
    else:
        location.write_bytes(file.data)
        location.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def _copy_folder(source: Path, folder: Path, paths: list[str], changed: Files) -> None:
    for path in {*paths, *_unlisted(source, paths)}.difference(changed):
        original, copy = source / path, folder / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink():
            link = original.readlink()
            # An absolute link into the fork would let a build write there.
            copy.symlink_to(folder / link.relative_to(source) if link.is_relative_to(source) else link)
        elif original.is_file():
            shutil.copyfile(original, copy)
            copy.chmod(0o755 if os.access(original, os.X_OK) else 0o644)


def _unlisted(source: Path, paths: list[str]) -> Iterator[str]:
    """What git does not list and the code needs: built files inside Python packages, and submodules."""
    parents = {parent for path in {Path(path).parent for path in paths} for parent in (path, *path.parents)}
    for parent in parents:
        is_package = (source / parent / "__init__.py").is_file()
        for entry in os.scandir(source / parent):
            if not entry.is_dir(follow_symlinks=False):
                if is_package and entry.name != ".git":
                    yield (parent / entry.name).as_posix()
            elif parent / entry.name not in parents and is_package:
                yield from _below(source, Path(entry))
    listing = source / ".gitmodules"
    for name in _SUBMODULE.findall(listing.read_text(errors="replace")) if listing.is_file() else ():
        if (source / name).resolve().is_relative_to(source.resolve()) and ".." not in Path(name).parts:
            yield from _below(source, source / name)


def _below(source: Path, folder: Path) -> Iterator[str]:
    for file in folder.rglob("*"):
        path = file.relative_to(source)
        if {".git", "__pycache__"}.isdisjoint(path.parts):
            yield path.as_posix()


def _no_room(error: OSError) -> EnvironmentFault:
    return EnvironmentFault(f"a scratch copy cannot be made: {error}", hint="Point TMPDIR at a folder with room.")
