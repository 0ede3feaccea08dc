"""The one door to git.

Only GitPython's command wrapper is used: its object API fails on SHA-256, reftable and index v4 repositories.
Everything is bytes, and neither the caller's `GIT_*` variables nor display settings reach the output.
"""

from __future__ import annotations

import os
import select
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from backport.errors import EnvironmentFault, InputError
from backport.model.values import replace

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
# A watcher waits on our end of standard input. A line dismisses it; if the pipe just closes, we have died.
_TETHER = 'exec 3<&0; (read line <&3 || kill $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&- >&2'


class Completed(Struct, frozen=True):
    code: int
    out: bytes
    err: str


class Git(Struct, frozen=True):
    """Runs git in one folder: a work tree or a bare repository.

    `explicit` names the folder to git as a bare repository, which `safe.bareRepository=explicit` asks for.
    """

    folder: Path
    settings: tuple[str, ...] = ()
    explicit: bool = False

    @property
    def as_typed(self) -> str:
        """How a user starts this git, for a hint."""
        return shlex.join(["git", "--git-dir" if self.explicit else "-C", str(self.folder)])

    def with_settings(self, *settings: str) -> Git:
        return replace(self, settings=(*self.settings, *settings))

    def offline(self) -> Git:
        """The same repository, where a partial clone asks no server for what it lacks."""
        return self.with_settings("protocol.allow=never")

    def enter_named(self, *args: str) -> tuple[Git, Completed]:
        """Run the first command in a folder that the user named. Returns the git to go on with, and the outcome.

        Git is told that the folder is bare only if it asks for that, as it then skips its check of the owner.
        """
        done = self.attempt(*args)
        if done.code and "safe.bareRepository" in done.err:
            explicit = replace(self, explicit=True)
            if not (again := explicit.attempt(*args)).code:
                return explicit, again
        return self, done

    @contextmanager
    def start(
        self, *args: str, env: Mapping[str, str] | None = None, launcher: Sequence[str] = ()
    ) -> Iterator[subprocess.Popen[bytes]]:
        """A running git with three pipes. It has ended when the block is left, so it cannot act behind our back."""
        try:
            from git.cmd import Git as Wrapper
        except ImportError as error:  # GitPython looks for the program when it is imported.
            raise EnvironmentFault("git cannot be run", hint="Install git 2.34 or later.") from error
        if not os.access(self.folder, os.X_OK):  # GitPython would silently run in the current folder.
            raise InputError("this folder cannot be entered", where=str(self.folder))

        # The wrapper can add variables and not remove them, so `env -u` does that.
        unset = [f"-u{name}" for name in _DROPPED_VARIABLES if name in os.environ and name not in (env or {})]
        settings = [word for setting in (*_SETTINGS, *self.settings) for word in ("-c", setting)]
        place = [f"--git-dir={self.folder.absolute()}", "--bare"] if self.explicit else []
        command = [*launcher, *(["env", *unset] if unset else []), "git", *place, *settings, *args]
        handle = Wrapper(self.folder).execute(command, as_process=True, istream=subprocess.PIPE, env=dict(env or {}))
        process = handle.proc
        assert process
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Completed:
        """Run git, whatever it exits with. After `timeout` seconds it is killed, and its output so far is kept."""
        with self.start(*args, env=env) as process:
            try:
                out, err = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired as expired:
                process.kill()
                out, err = expired.stdout or b"", b"timed out"
        return Completed(process.returncode, out, err.decode(errors="replace").strip())

    def attempt_tethered(self, *args: str, env: Mapping[str, str] | None = None) -> Completed:
        """Run a git that is ended if this process is killed, so that it cannot move a branch after a recovery."""
        with self.start(*args, env=env, launcher=("sh", "-c", _TETHER, "sh")) as process:
            assert process.stdin
            err = _read_errors(process)
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b"\n")
        return Completed(process.returncode, b"", err.decode(errors="replace").strip())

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

    def flag(self, name: str, default: bool = False) -> bool:
        """A boolean setting."""
        done = self.attempt("config", "--type=bool", "--get", name)
        return default if done.code else done.out.strip() == b"true"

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


def _read_errors(process: subprocess.Popen[bytes]) -> bytes:
    """Until git ends, and no longer: what a hook started in the background may keep the pipe open."""
    assert process.stderr
    text = b""
    while True:
        ended = process.poll() is not None
        if select.select([process.stderr], [], [], 0 if ended else 0.05)[0]:
            chunk = os.read(process.stderr.fileno(), 1 << 20)
            text += chunk
            ended = ended or not chunk
        if ended:
            process.wait()
            return text
