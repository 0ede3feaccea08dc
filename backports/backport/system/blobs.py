"""File contents from git's object store, through one long-lived process."""

from __future__ import annotations

import os
import subprocess
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property

from backport.errors import EnvironmentFault
from backport.model import limits
from backport.system.git import Git


class Blobs:
    def __init__(self, git: Git) -> None:
        self.git = git
        self._turn = threading.Lock()
        self._running = ExitStack()
        self._readers: dict[int, subprocess.Popen[bytes]] = {}
        weakref.finalize(self, _close, self._running, os.getpid())

    def read(self, blob: str, path: str) -> bytes:
        """Content that the clone lacks and cannot get is a fault, so that it is never taken for an absent file."""
        with self._turn:
            # A reader goes back only after a whole answer, and a forked process starts its own.
            reader = self._readers.pop(os.getpid(), None)
            reader = reader or self._running.enter_context(self.git.start("cat-file", "--batch"))
            assert reader.stdin and reader.stdout
            reader.stdin.write(f"{blob}\n".encode())
            reader.stdin.flush()
            size = reader.stdout.readline().rpartition(b" ")[2].strip()
            if not size.isdigit():
                raise self._lacking(path)
            limits.check_size(int(size), limits.MAX_FILE_BYTES, path)
            data: bytes = reader.stdout.read(int(size))
            if reader.stdout.read(1) != b"\n":
                raise self._lacking(path)
            self._readers[os.getpid()] = reader
            return data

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


_open: weakref.WeakValueDictionary[Git, Blobs] = weakref.WeakValueDictionary()


def blobs_of(git: Git) -> Blobs:
    """Readers of one repository share a process, which has the bases of similar files unpacked already."""
    return _open.get(git) or _open.setdefault(git, Blobs(git))


def _close(running: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        running.close()
