"""The built environments in the cache.

An environment is made in a draft folder and renamed when it is whole. One process at a time builds or removes, and it
first deletes the drafts that a killed process left. A process that uses an environment holds a shared lock on it.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from backport.errors import InputError
from backport.formats.environment import Manifest
from backport.system.cache import cache_folder

MANIFEST = "environment.json"
_DRAFT = ".draft-"

_in_use: dict[Path, int] = {}


def folder_of(name: str) -> Path:
    return _home() / name


def python_of(folder: Path) -> Path:
    return folder / "bin" / "python"


def _home() -> Path:
    return cache_folder("environments").absolute()


def built_environments() -> list[Manifest]:
    """By name. A folder whose manifest this version cannot read is passed over."""
    manifests = []
    for path in sorted(_home().glob(f"[!.]*/{MANIFEST}")):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
            if manifest.name == path.parent.name:
                manifests.append(manifest)
    return manifests


def last_used(name: str) -> float:
    return (folder_of(name) / MANIFEST).stat().st_mtime


def claim(name: str) -> bool:
    """Keeps other processes from removing an environment until this one ends. False if it has just been removed."""
    path = folder_of(name) / MANIFEST
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    _release(path)
    _in_use[path] = descriptor
    with contextlib.suppress(OSError):  # A cache may be read-only.
        os.utime(path)
    return path.exists()


def _release(path: Path) -> None:
    if (descriptor := _in_use.pop(path, None)) is not None:
        os.close(descriptor)


@contextlib.contextmanager
def sole_writer(progress: Callable[[str], None]) -> Iterator[None]:
    with (_home() / ".lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("waiting for another run, which is building or removing an environment")
            fcntl.flock(lock, fcntl.LOCK_EX)
        for abandoned in _home().glob(f"{_DRAFT}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield


def draft_folder() -> tempfile.TemporaryDirectory[str]:
    """For the sole writer."""
    return tempfile.TemporaryDirectory(prefix=_DRAFT, dir=_home(), ignore_cleanup_errors=True)


def publish(draft: Path, manifest: Manifest) -> None:
    """For the sole writer. A folder that has the name already is broken, or it would have been reused."""
    (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    if folder_of(manifest.name).exists():
        _discard(manifest.name)
    draft.rename(folder_of(manifest.name))


def remove(names: Sequence[str]) -> None:
    """For the sole writer. Removes all of these, or none if another process uses one."""
    with contextlib.ExitStack() as locks:
        for name in names:
            path = folder_of(name) / MANIFEST
            _release(path)
            try:
                fcntl.flock(locks.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                hint = "Try again when that run has ended."
                raise InputError(f"another run is using the environment {name}", hint=hint) from None
        for name in names:
            _discard(name)


def _discard(name: str) -> None:
    with draft_folder() as draft:
        folder_of(name).rename(Path(draft) / name)
