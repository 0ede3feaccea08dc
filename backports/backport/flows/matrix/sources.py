"""Gets at the forks of a matrix: their digests cheaply, and their files only where a cell has to be computed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from backport.errors import EnvironmentFault, InputError
from backport.flows.matrix.digests import fork_digest
from backport.formats.matrix import MatrixFork
from backport.read.upstream import is_url
from backport.system.git import Git

_COMMIT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
# The checkout holds what the commit holds, whatever the user's settings would do to it.
_VERBATIM = ("core.autocrlf=false", "core.eol=lf", f"core.hooksPath={os.devnull}", "core.sparseCheckout=false")
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}


def describe(fork: MatrixFork) -> str:
    """As the file has it, less any credentials."""
    return _public(f"{fork.git} at {fork.ref}" if fork.git else fork.release or fork.path or "")


def pin(fork: MatrixFork, home: Path, outputs: Collection[Path]) -> str:
    """The digest that stands for the fork's content."""
    if fork.sha256:
        return fork.sha256.lower().removeprefix("sha256:")
    if fork.git and fork.ref:
        return fork.ref if _COMMIT_ID.fullmatch(fork.ref) else _resolve(_location(fork.git, home), fork.ref, home)
    return fork_digest(Path(_location(fork.path or "", home)), outputs)


def obtain(fork: MatrixFork, digest: str, home: Path, scratch: Path, progress: Callable[[str], None]) -> Path:
    """A folder with the fork: its own, or else `scratch`."""
    if fork.release:
        from backport.release.fetch import fetch_release

        fetch_release(fork.release, scratch, progress, digest)
    elif fork.git and fork.ref:
        progress(f"fetching {describe(fork)}")
        _check_out(_location(fork.git, home), fork.ref, digest, scratch)
    return Path(_location(fork.path, home)) if fork.path else scratch


def _public(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def _location(source: str, home: Path) -> str:
    return source if is_url(source) else str(home / Path(source).expanduser())


def _unreachable(url: str, message: str) -> EnvironmentFault:
    return EnvironmentFault(f"cannot be fetched: {_public(message)}", where=_public(url), hint="Check `git` and `ref`.")


def _resolve(url: str, ref: str, home: Path) -> str:
    done = Git(home).attempt("ls-remote", "--", url, ref, f"{ref}^{{}}", env=_UNATTENDED)
    if done.code:
        raise _unreachable(url, done.err)
    found = {name: commit for commit, name in map(str.split, os.fsdecode(done.out).splitlines())}
    for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in found:
            return found.get(f"{name}^{{}}", found[name])
    raise InputError(f"has no branch or tag `{ref}`", where=_public(url), hint="A commit needs its full id.")


def _check_out(url: str, ref: str, commit: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    git = Git(folder, _VERBATIM)
    git.run("init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
    git.run("remote", "add", "--", "origin", _public(url))
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
    done = git.attempt(*fetch, "--depth=1", "--", url, commit, env=_UNATTENDED)
    if done.code:  # Not every server gives out a commit by its id, or without its history.
        wanted = ("+refs/heads/*:refs/fork/heads/*", "+refs/tags/*:refs/fork/tags/*") if ref == commit else (ref,)
        done = git.attempt(*fetch, "--", url, *wanted, env=_UNATTENDED)
    if not git.find_commit(commit):
        raise _unreachable(url, done.err or f"it has no commit {commit}")
    git.run("checkout", "--quiet", "--detach", commit, env=_UNATTENDED)
