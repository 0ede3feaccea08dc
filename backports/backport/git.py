"""The one door to git.

Only GitPython's command wrapper is used: its object API fails on SHA-256, reftable and index v4 repositories.
Everything is bytes, and neither the caller's `GIT_*` variables nor display settings reach the output.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from backport.errors import EnvironmentFault, InputError

# These would point git at another repository or change its output. Identity, signing and transport pass through.
_DROPPED_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_SETTINGS = (
    "color.ui=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.follow=false",
    "log.showSignature=false",
)


@dataclass(frozen=True)
class Completed:
    code: int
    out: bytes
    err: str


@dataclass(frozen=True)
class Git:
    """Runs git in one folder: a work tree or a bare repository."""

    folder: Path

    def attempt(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Completed:
        """Run git, whatever it exits with."""
        try:
            from git.cmd import Git as Wrapper
        except ImportError as error:  # GitPython looks for the program when it is imported.
            raise EnvironmentFault("git cannot be run", hint="Install git 2.34 or later.") from error
        if not os.access(self.folder, os.X_OK):  # GitPython would silently run in the current folder.
            raise InputError("this folder cannot be entered", where=str(self.folder))

        # The wrapper can add variables and not remove them, so `env -u` does that.
        unset = [f"-u{name}" for name in _DROPPED_VARIABLES if name in os.environ and name not in (env or {})]
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = [*(["env", *unset] if unset else []), "git", *settings, *args]
        handle = Wrapper(self.folder).execute(  # type: ignore[call-overload]
            command, as_process=True, istream=subprocess.PIPE, env=dict(env or {})
        )
        out, err = handle.proc.communicate(stdin)
        return Completed(handle.proc.returncode, out, err.decode(errors="replace").strip())

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.code:
            raise EnvironmentFault(f"git {args[0]} failed: {done.err}", where=str(self.folder))
        return done.out

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """The output without its final newline."""
        return os.fsdecode(self.run(*args, stdin=stdin, env=env)).removesuffix("\n")

    def find_commit(self, revision: str) -> str | None:
        """The full id of a commit, or None if the repository has no such commit."""
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return None if done.code else done.out.decode().strip()

    def objects(self, names: Iterable[str]) -> dict[str, bytes | None]:
        """The contents of many objects, by id or `REVISION:PATH`, in one process. None for a missing one."""
        wanted = list(dict.fromkeys(names))
        if not wanted:
            return {}
        out = self.run("cat-file", "--batch", stdin=b"".join(os.fsencode(name) + b"\n" for name in wanted))
        found: dict[str, bytes | None] = {}
        position = 0
        for name in wanted:
            end = out.index(b"\n", position)
            size = out[position:end].rpartition(b" ")[2]
            position = end + 1
            if size.isdigit():
                found[name] = out[position : position + int(size)]
                position += int(size) + 1
            else:
                found[name] = None
        return found
