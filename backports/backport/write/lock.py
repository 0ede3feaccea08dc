"""Two runs on one target take turns.

The lock is the kernel's, on a folder that exists anyway. So it leaves no file behind and ends with its process.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from backport.read.target import Target
from backport.system.cache import cache_folder

_held: set[tuple[int, Path]] = set()


@contextmanager
def locked(target: Target, progress: Callable[[str], None] = lambda message: None) -> Iterator[None]:
    """Wait for the target, and drop what was read of it before. The holder may enter again."""
    key = _key(target)
    if key in _held:
        yield
        return
    with _opened(key[1]) as descriptor:
        if not _take(descriptor):
            progress(f"waiting for another run on {target.folder}")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _held.add(key)
        try:
            target.refresh()
            yield
        finally:
            _held.remove(key)
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def held_by_another(target: Target) -> bool:
    key = _key(target)
    if key in _held:
        return False
    with _opened(key[1]) as descriptor:
        return not _take(descriptor)


def _key(target: Target) -> tuple[int, Path]:
    return threading.get_ident(), target.git_folder or target.folder


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _take(descriptor)
    except OSError:  # NFS locks only what is open for writing, which a folder cannot be.
        os.close(descriptor)
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()
        descriptor = os.open(cache_folder("locks") / name, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
