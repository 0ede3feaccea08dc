"""Reads wheels and sdists without trusting them, and keeps their sources in one plain form: a zip of the tree."""

from __future__ import annotations

import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO

from msgspec import Struct

from backport.errors import InputError
from backport.model import limits
from backport.model.paths import parents, path_fault
from backport.model.tree import EXECUTABLE, REGULAR, STATE_FOLDER, SYMLINK

_COMPILED_NAME = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|a|o|cubin|fatbin|pyc)$")
_COMPILED_START = b"\x7fELF"
_WHEEL_LIBRARY = re.compile(r"^[^/]+\.data/(purelib|platlib)/")
_SMALL_EXPANSION = 64 << 20
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, KeyError)


class _Member(Struct, frozen=True):
    name: str
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]


def keep_sources(archive: Path, filename: str, sources: Path) -> tuple[int, int]:
    """Write all but compiled code to the zip `sources`. Returns how many files were kept and how many left out."""
    try:
        with zipfile.ZipFile(sources, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
            left_out = sum(not _copy(member, path, out) for path, member in _checked(archive, filename))
            paths = set(out.namelist())
    except _DAMAGE as error:
        raise InputError(f"is a damaged archive: {error}", where=filename) from error
    if blocked := paths.intersection(folder for path in paths for folder in parents(path)):
        raise InputError(f"has members beneath `{min(blocked)}`, which is a file or a link", where=filename)
    if not paths:
        raise InputError("holds no source files", where=filename)
    return len(paths), left_out


def unpack(sources: Path, folder: Path) -> None:
    """Into a new folder. Links are made last, so that nothing is written through one."""
    with zipfile.ZipFile(sources) as archive:
        links = {}
        for info in archive.infolist():
            location, mode = folder / info.filename, info.external_attr >> 16
            location.parent.mkdir(parents=True, exist_ok=True)
            if mode == SYMLINK:
                links[location] = os.fsdecode(archive.read(info))
                continue
            descriptor = os.open(location, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if mode == EXECUTABLE else 0o666)
            with archive.open(info) as source, os.fdopen(descriptor, "wb") as stream:
                shutil.copyfileobj(source, stream)
    for location, destination in links.items():
        location.symlink_to(destination)
    for location in links:
        if not Path(os.path.realpath(location)).is_relative_to(folder.resolve()):
            raise InputError("is a link that leaves the release", where=str(location.relative_to(folder)))


def _copy(member: _Member, path: str, out: zipfile.ZipFile) -> bool:
    if _COMPILED_NAME.search(path) or not (source := member.open()):
        return False
    with source:
        data = source.read(len(_COMPILED_START))
        if data == _COMPILED_START:
            return False
        limits.check_size(member.size, limits.MAX_FILE_BYTES, path)
        data += source.read(limits.MAX_FILE_BYTES)
    info = zipfile.ZipInfo(path)
    info.external_attr = member.mode << 16
    out.writestr(info, data, out.compression, out.compresslevel)
    return True


def _checked(archive: Path, filename: str) -> Iterator[tuple[str, _Member]]:
    """The members under their paths in the tree. Sizes are judged from the headers, before anything is expanded."""
    allowed = min(limits.MAX_ARCHIVE_BYTES, max(_SMALL_EXPANSION, archive.stat().st_size * limits.MAX_ARCHIVE_RATIO))
    seen: set[str] = set()
    members = _zip_members(archive) if filename.endswith((".whl", ".zip")) else _tar_members(archive)
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if total > allowed:
            raise InputError(f"expands beyond the limit, which is {allowed >> 20:,} MiB at its size", where=filename)
        if count > limits.MAX_ARCHIVE_MEMBERS:
            raise InputError(f"has more members than the limit of {limits.MAX_ARCHIVE_MEMBERS:,}", where=filename)
        if not stat.S_ISDIR(member.mode):
            path = _place(member, filename)
            if path in seen:
                raise InputError(f"holds `{path}` twice", where=filename)
            seen.add(path)
            yield path, member


def _place(member: _Member, filename: str) -> str:
    name = member.name.removeprefix("./")
    path = _WHEEL_LIBRARY.sub("", name) if filename.endswith(".whl") else name.partition("/")[2] or name
    fault = path_fault(name) or path_fault(path)
    if member.mode not in (REGULAR, EXECUTABLE, SYMLINK):
        fault = "is a device or a pipe"
    elif f"{path}/".startswith(f"{STATE_FOLDER}/state/") or path == STATE_FOLDER:
        fault = "is reserved for backport's own use"
    elif re.search("[\ud800-\udfff]", path):
        fault = "has a name that is not UTF-8"
    if fault:
        raise InputError(f"its member `{name[:200]}` {fault}", where=filename, hint="Nothing was unpacked.")
    return path


def _file_mode(permissions: int) -> int:
    return EXECUTABLE if permissions & stat.S_IXUSR else REGULAR


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as source:
        for info in source.infolist():
            if info.flag_bits & 1:
                raise zipfile.BadZipFile("it is encrypted")
            bits = info.external_attr >> 16
            mode = stat.S_IFDIR if info.is_dir() else SYMLINK if stat.S_ISLNK(bits) else _file_mode(bits)
            yield _Member(info.filename, mode, info.file_size, partial(source.open, info))


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as source:
        for info in source:
            if info.issym():
                yield _Member(info.name, SYMLINK, 0, partial(BytesIO, os.fsencode(info.linkname)))
            elif info.isfile() or info.islnk():
                size = source.getmember(info.linkname).size if info.islnk() else info.size
                yield _Member(info.name, _file_mode(info.mode), size, partial(source.extractfile, info))
            else:
                yield _Member(info.name, stat.S_IFDIR if info.isdir() else stat.S_IFCHR, 0, lambda: None)
