"""The cache of one release: the sources of each of its files, by that file's digest."""

from __future__ import annotations

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from backport.release.download import file_digest
from backport.system.cache import cache_folder


class Release(msgspec.Struct, frozen=True):
    """`sha256` is the digest of the wheel or sdist. `checked` says whether the index stated one to compare it with."""

    name: str
    version: str
    filename: str
    sha256: str
    checked: bool
    files: int
    compiled_left_out: int


class _Entry(msgspec.Struct):
    release: Release
    sources_sha256: str
    chosen_by: set[str]


class Store:
    """`origin` identifies a configuration of indexes, since two indexes may hold different files for one version."""

    def __init__(self, name: str, version: str) -> None:
        self.folder = cache_folder("releases") / f"{name}-{version}"
        self.scratch = self.folder / "scratch"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Two runs download once, and what a killed one left goes."""
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.scratch.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch)

    def sources(self, release: Release) -> Path:
        return self.folder / f"{release.sha256}.zip"

    def find(self, *, sha256: str | None = None, origin: str | None = None) -> Release | None:
        """A damaged entry counts as none."""
        for path in sorted(self.folder.glob("*.json")):
            with suppress(OSError, msgspec.DecodeError):
                entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
                fits = sha256 in (None, entry.release.sha256) and (origin is None or origin in entry.chosen_by)
                if fits and file_digest(self.sources(entry.release)) == entry.sources_sha256:
                    return entry.release
        return None

    def remember(self, release: Release, origin: str | None) -> None:
        path, origins = self.folder / f"{release.sha256}.json", {origin} if origin else set()
        with suppress(OSError, msgspec.DecodeError):
            origins |= msgspec.json.decode(path.read_bytes(), type=_Entry).chosen_by
        draft = self.scratch / "entry"
        draft.write_bytes(msgspec.json.encode(_Entry(release, file_digest(self.sources(release)), origins)))
        draft.replace(path)
