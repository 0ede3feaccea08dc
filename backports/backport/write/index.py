"""Sets some entries of the user's index, and leaves what else is staged as it is."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from backport.errors import InputError
from backport.read.entries import Entry, read_index
from backport.system.git import Git

_MARK = b"held by backport; `backport abort` releases it\n"
_PATIENCE_SECONDS = 2


def listing(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def set_entries(git: Git, env: Mapping[str, str], entries: Mapping[str, Entry | None]) -> None:
    """In the index that `env` names. This clears the entries' flags and what git remembers of their files."""
    if removed := [path for path, entry in entries.items() if not entry]:
        no_object = "0" * (64 if git.text("rev-parse", "--show-object-format") == "sha256" else 40)
        git.run("update-index", "-z", "--index-info", stdin=listing(f"0 {no_object}\t{p}" for p in removed), env=env)
    if rows := [f"{entry.mode:o} {entry.blob}\t{path}" for path, entry in entries.items() if entry]:
        git.run("update-index", "-z", "--index-info", stdin=listing(rows), env=env)


def copy_index(git_folder: Path, copy: Path) -> dict[str, str]:
    """A private copy, and the environment that makes git use it. Its time stamp tells git which entries to doubt."""
    copy.unlink(missing_ok=True)
    copy.with_name(f"{copy.name}.lock").unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.copy2(git_folder / "index", copy)
    return {"GIT_INDEX_FILE": str(copy)}


def update_index(
    git: Git, git_folder: Path, scratch: Path, entries: Mapping[str, Entry | None], hidden: Iterable[str]
) -> None:
    """Git works on a copy while we hold the lock, so that a lock left by a kill can be told from a live git's."""
    if not entries:
        return
    with _index_locked(git_folder, scratch):
        copy = scratch / "next-index"
        env = copy_index(git_folder, copy)
        before = read_index(git, env)
        set_entries(git, env, entries)
        for flag, paths in (("--skip-worktree", {*before.skipped, *hidden}), ("--assume-unchanged", before.assumed)):
            if marked := [path for path in paths if entries.get(path)]:
                git.run("update-index", flag, "-z", "--stdin", stdin=listing(marked), env=env)
        git.attempt("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", env=env)
        copy.replace(git_folder / "index")


def release_index(git_folder: Path) -> None:
    """Remove the index's lock if it is ours."""
    lock = git_folder / "index.lock"
    with suppress(FileNotFoundError):
        if lock.read_bytes() == _MARK:
            lock.unlink()


def await_index(git_folder: Path) -> None:
    """Editors run `git status` all the time, and that holds the lock for a moment."""
    lock, deadline = git_folder / "index.lock", time.monotonic() + _PATIENCE_SECONDS
    while lock.exists():
        if time.monotonic() > deadline:
            hint = "Let it finish. If none is running, remove this file."
            raise InputError("another git command holds the index", where=str(lock), hint=hint)
        time.sleep(0.05)


@contextmanager
def _index_locked(git_folder: Path, scratch: Path) -> Iterator[None]:
    mark, lock = scratch / "mark", git_folder / "index.lock"
    mark.write_bytes(_MARK)
    await_index(git_folder)
    try:
        os.link(mark, lock)
    except OSError:  # No hard links here, or another git was quicker, which fails again.
        with lock.open("xb") as stream:
            stream.write(_MARK)
    try:
        yield
    finally:
        release_index(git_folder)
