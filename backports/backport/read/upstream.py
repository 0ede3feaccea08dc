"""Upstream's repository: a local clone, or a URL with a clone in the cache."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from backport.errors import EnvironmentFault, InputError
from backport.system.cache import cache_folder
from backport.system.git import Git

_URL = re.compile(r"(?!-)(?:[a-z][a-z0-9+]*://|[^/@:]+@[^/:]*:).*")


def is_url(source: str) -> bool:
    """Whether the source is for git to fetch, as opposed to a folder or the name of a remote."""
    return _URL.fullmatch(source) is not None


def open_upstream(source: str) -> Git:
    if not is_url(source):
        return _local(Path(source).expanduser())
    clones = cache_folder("upstreams")
    folder = clones / hashlib.sha256(os.fsencode(source)).hexdigest()[:32]
    git = Git(folder, explicit=True)
    if folder.is_dir():
        done = git.attempt("fetch", "--quiet", "--prune", "--tags", "--force", "origin", "refs/heads/*:refs/heads/*")
    else:
        with tempfile.TemporaryDirectory(dir=clones) as scratch:
            clone = ("clone", "--quiet", "--bare", "--", source, "clone")
            done = Git(Path(scratch)).attempt("-c", "clone.defaultRemoteName=origin", *clone)
            with suppress(OSError):  # The clone failed, or another run was first.
                Path(scratch, "clone").rename(folder)
    if done.code:
        where = re.sub(r"//[^/]*@", "//", source)
        raise EnvironmentFault(f"cannot be fetched: {done.err}", where=where, hint="Check the URL, or name a clone.")
    return git


def _local(folder: Path) -> Git:
    hint = "Name a clone of upstream, or its URL."
    if not folder.is_dir():
        raise InputError("is neither a folder nor a URL", where=str(folder), hint=hint)
    git, done = Git(folder.resolve()).enter_named("rev-parse", "--git-dir", "--show-cdup")
    if done.code:
        raise InputError(f"is not a git repository: {done.err}", where=str(folder), hint=hint)
    up = os.fsdecode(done.out).split("\n")[1]
    return Git((git.folder / up).resolve()) if up.startswith("..") else git


def remote_urls(git: Git) -> dict[str, str]:
    rows = os.fsdecode(git.attempt("config", "-z", "--get-regexp", r"^remote\..*\.url$").out).split("\0")[:-1]
    return {key[len("remote.") : -len(".url")]: url for key, _, url in (row.partition("\n") for row in rows)}


def upstream_remote(git: Git) -> tuple[str, str] | None:
    """The name and URL of the remote that a clone's upstream commits came from."""
    urls = remote_urls(git)
    return next(((name, urls[name]) for name in ("upstream", "origin") if name in urls), None)
