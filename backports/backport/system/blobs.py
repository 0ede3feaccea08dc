"""File contents from git's object store, through one long-lived process."""

from __future__ import annotations

import os
import subprocess
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO, NamedTuple

from backport.errors import EnvironmentFault
from backport.model import limits
from backport.system.git import Git

# So many ids fit any pipe, so asking for them never waits for an answer to be read.
_ASKED_AT_ONCE = 60
# Each worker of a scan has a reader, which would otherwise grow to well over 100 MB.
_LESS_MEMORY = ("core.deltaBaseCacheLimit=16m", "core.packedGitLimit=16m", "core.packedGitWindowSize=1m")


class _Reader(NamedTuple):
    process: subprocess.Popen[bytes]
    running: ExitStack


class Blobs:
    def __init__(self, git: Git) -> None:
        self.git = git
        self._turn = threading.Lock()
        self._readers: dict[int, _Reader] = {}
        weakref.finalize(self, _close, self._readers)

    def read(self, blob: str, path: str) -> bytes:
        """Content that the clone lacks and cannot get is a fault, so that it is never taken for an absent file."""
        with self._reader([blob]) as answers:
            size = _size_of_next(answers)
            limits.check_size(size or 0, limits.MAX_FILE_BYTES, path)
            if size is None or (data := _next_content(answers, size)) is None:
                raise self._lacking(path)
            return data

    def find(self, name: str) -> bytes | None:
        """None if no object, or more than one, has an id that starts like this."""
        with self._reader([name]) as answers:
            header = answers.readline()
            if header.endswith((b" missing\n", b" ambiguous\n")):
                return None
            if not header or (data := _next_content(answers, int(header.split()[-1]))) is None:
                raise self._lacking(name)
            return data

    def read_many(self, blobs: Sequence[str]) -> dict[str, bytes]:
        """By id, without a wait for each. It stops at the first that `read` would refuse."""
        found: dict[str, bytes] = {}
        with suppress(_Unread):
            for start in range(0, len(blobs), _ASKED_AT_ONCE):
                with self._reader(asked := blobs[start : start + _ASKED_AT_ONCE]) as answers:
                    for blob in asked:
                        size = _size_of_next(answers)
                        if (
                            size is None
                            or size > limits.MAX_FILE_BYTES
                            or (data := _next_content(answers, size)) is None
                        ):
                            raise _Unread
                        found[blob] = data
        return found

    @contextmanager
    def _reader(self, blobs: Sequence[str]) -> Iterator[IO[bytes]]:
        """The answers to a request. The process is used again only if the block reads them all and raises nothing."""
        with self._turn:
            # A forked process starts its own.
            process, running = reader = self._readers.pop(os.getpid(), None) or self._start()
            assert process.stdin and process.stdout
            try:
                process.stdin.write("".join(f"{blob}\n" for blob in blobs).encode())
                process.stdin.flush()
                yield process.stdout
            except BaseException:
                running.close()
                raise
            self._readers[os.getpid()] = reader

    def _start(self) -> _Reader:
        running, git = ExitStack(), self.git.with_settings(*_LESS_MEMORY)
        return _Reader(running.enter_context(git.start("cat-file", "--batch")), running)

    def prefetch(self, blobs: Mapping[str, str], commit: str = "HEAD") -> set[str]:
        """In a partial clone, get these blobs, by path, in one request. Returns the paths still lacking."""
        if not blobs or not self._promisor:
            return set()
        if missing := self._missing(commit).intersection(blobs.values()):
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin")
            git = self.git.with_settings("fetch.negotiationAlgorithm=noop", "gc.auto=0", "maintenance.auto=false")
            git.attempt("fetch", *options, "--", self._promisor, stdin="\n".join([*missing, ""]).encode())
            missing &= self._missing(commit)
        return {path for path, blob in blobs.items() if blob in missing}

    def _missing(self, commit: str) -> set[str]:
        listing = self.git.text("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", commit)
        return {row[1:] for row in listing.split() if row.startswith("?")}

    @cached_property
    def _promisor(self) -> str | None:
        rows = self.git.attempt("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$").out.splitlines()
        names = [os.fsdecode(row).removesuffix(".promisor true") for row in rows if row.endswith(b" true")]
        return names[0].removeprefix("remote.") if names else None

    def _lacking(self, path: str) -> EnvironmentFault:
        remote = self._promisor
        hint = f"This is a partial clone. Make `{remote}` reachable, and git will fetch the file."
        return EnvironmentFault(
            "the repository lacks this file's content",
            where=path,
            hint=hint if remote else "Fetch it from a complete clone; `git fsck` lists what is missing.",
        )


class _Unread(Exception):
    """Answers are left in the pipe."""


def _size_of_next(answers: IO[bytes]) -> int | None:
    size = answers.readline().rpartition(b" ")[2].strip()
    return int(size) if size.isdigit() else None


def _next_content(answers: IO[bytes], size: int) -> bytes | None:
    """None if git ended before the last byte."""
    data = answers.read(size)
    return data if answers.read(1) == b"\n" else None


_open: weakref.WeakValueDictionary[Git, Blobs] = weakref.WeakValueDictionary()


def blobs_of(git: Git) -> Blobs:
    """Readers of one repository share a process, which has the bases of similar files unpacked already."""
    return _open.get(git) or _open.setdefault(git, Blobs(git))


def _close(readers: Mapping[int, _Reader]) -> None:
    if reader := readers.get(os.getpid()):
        reader.running.close()
