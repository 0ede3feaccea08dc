"""Changes to single files, each of which happens whole or not at all."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from backport.model.tree import EXECUTABLE, SYMLINK, File

DRAFT = ".backport-draft-"
_FLUSHES_AT_ONCE = 16


def draft_of(location: Path) -> Path:
    """Where a file is made before it takes its place. A recovery can work the name out, and so remove what is left."""
    return location.with_name(DRAFT + hashlib.sha256(os.fsencode(location.name)).hexdigest()[:16])


def put(location: Path, file: File) -> None:
    """Write a new file and rename it, so that hard-linked copies stay as they are. Owner and permissions are kept."""
    flush_drafts([write_draft(location, file, keep_mode=True)])
    put_draft(location)


def write_draft(location: Path, file: File, *, keep_mode: bool) -> Path:
    """The first of the three parts of `put`, which many files go through faster together."""
    draft = draft_of(location)
    location.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    if file.mode == SYMLINK:
        draft.symlink_to(os.fsdecode(file.data))
        return draft
    old = location.stat() if location.is_file() and not location.is_symlink() else None
    permissions = 0o600 if old else 0o777 if file.mode == EXECUTABLE else 0o666
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as stream:
        stream.write(file.data)
        stream.flush()
        if old:
            _inherit(stream.fileno(), old, None if keep_mode else file.mode == EXECUTABLE)
    return draft


def flush_drafts(drafts: Iterable[Path]) -> None:
    flush(draft for draft in drafts if not draft.is_symlink())


def put_draft(location: Path) -> None:
    _make_way(location)
    draft_of(location).replace(location)


def _inherit(descriptor: int, old: os.stat_result, executable: bool | None) -> None:
    permissions = stat.S_IMODE(old.st_mode)
    if executable is not None:
        permissions = permissions | (permissions & 0o444) >> 2 if executable else permissions & ~0o111
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(PermissionError):  # Only root may give a file away.
            os.fchown(descriptor, owner, group)
    os.fchmod(descriptor, permissions)


def _make_way(location: Path) -> None:
    """A file may take the place of a folder that holds no file."""
    if location.is_dir() and not location.is_symlink():
        for folder, _, _ in os.walk(location, topdown=False):
            Path(folder).rmdir()


def back_up(location: Path, backup: Path) -> None:
    """By a hard link where possible: putting that back needs no free space, and brings every attribute with it."""
    try:
        os.link(location, backup, follow_symlinks=False)
    except OSError:
        _copy(location, backup)


def put_back(backup: Path, location: Path) -> None:
    location.parent.mkdir(parents=True, exist_ok=True)
    _make_way(location)
    try:
        backup.replace(location)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        draft = draft_of(location)
        _copy(backup, draft)
        draft.replace(location)


def _copy(source: Path, destination: Path) -> None:
    shutil.copy2(source, destination, follow_symlinks=False)
    if not destination.is_symlink():
        flush([destination])


def flush(locations: Iterable[Path]) -> None:
    """Make files, or the names in folders, outlast a power cut."""
    distinct = set(locations)
    if len(distinct) < _FLUSHES_AT_ONCE:
        for location in distinct:
            _flush(location)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:  # Flushes that wait together share one write to the disk.
        list(pool.map(_flush, distinct))


def _flush(location: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        descriptor = os.open(location, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot flush a folder.
                raise
        finally:
            os.close(descriptor)


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            folder.rmdir()


def stale_bytecode(sources: Iterable[Path]) -> list[Path]:
    """Python would run these in place of a source of the same size and second, or if they are of the unchecked kind."""
    stems: dict[Path, set[str]] = {}
    for source in sources:
        if source.suffix == ".py":
            stems.setdefault(source.parent / "__pycache__", set()).add(source.stem)
    return [
        compiled
        for cache, names in stems.items()
        if cache.is_dir() and not cache.is_symlink()
        for compiled in cache.glob("*.pyc")
        if compiled.name.partition(".")[0] in names and compiled.is_file()
    ]
