"""Runs other people's code: with a time limit that ends its children too, and without our keys and tokens."""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

from msgspec import Struct

SUPERVISOR = Path(__file__).with_name("supervisor.py")
_LARGEST_OUTPUT = 256 << 20
_DROPPED_PREFIXES = ("BACKPORT_", "COSIGN_")
_FORGE_TOKENS = (
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "CI_JOB_TOKEN",
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
)
_SHORTEST_TOKEN = 8
_DROPPED_NAMES = frozenset(
    {
        *_FORGE_TOKENS,
        # Programs that give out a password on request.
        "GIT_ASKPASS",
        "SSH_ASKPASS",
        # Agents that sign on request.
        "GPG_AGENT_INFO",
        "SSH_AUTH_SOCK",
        # In a git hook, these would point a scratch copy's git at the user's repository.
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_WORK_TREE",
        # It removes every `assert`.
        "PYTHONOPTIMIZE",
    }
)
_KEY_MARK = "PRIVATE KEY-----"

_lifelines: set[IO[bytes]] = set()


class Finished(Struct, frozen=True, dict=True):
    """`code` is 127 if the program could not start, and 128 plus the signal's number if one ended it."""

    code: int
    raw_output: bytes
    errors: str = ""
    timed_out: bool = False

    @cached_property
    def output(self) -> str:
        return self.raw_output.decode(errors="replace")


def as_words(command: str | Sequence[str]) -> list[str]:
    return ["sh", "-c", command] if isinstance(command, str) else list(command)


def clean_environment() -> dict[str, str]:
    """CI systems and users repeat a token in other variables, such as a clone's URL. Those go too."""
    tokens = [token for name in _FORGE_TOKENS if len(token := os.environ.get(name, "").strip()) >= _SHORTEST_TOKEN]
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _DROPPED_NAMES
        and not name.startswith(_DROPPED_PREFIXES)
        and not _leads_to_key(value)
        and not any(token in value for token in tokens)
    }


def _leads_to_key(value: str) -> bool:
    """Whether this is a private key or the path of one, under whatever name a CI system passed it."""
    if _KEY_MARK in value:
        return True
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        if (path := Path(value).expanduser()).is_file():
            with path.open("rb") as stream:
                return _KEY_MARK.encode() in stream.read(1024)
    return False


def run_command(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    split: bool = False,
) -> Finished:
    """Text runs in a shell. `env` adds to the cleaned environment. Standard error joins `output` unless `split`."""
    with contextlib.ExitStack() as stack:
        # Files, because a pipe would stay open for as long as any grandchild holds it.
        given, output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        given.write(stdin)
        given.seek(0)
        process, lifeline = _start(stack, command, cwd, env, (given, output, errors if split else output))
        timed_out = _wait(process, lifeline, timeout)
        return Finished(process.returncode, read_end(output), read_end(errors).decode(errors="replace"), timed_out)


class Conversation:
    """A running program that answers each line on its standard input with one line. Hear it before the next."""

    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._process = process
        self._errors = errors

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def hear(self, timeout: float | None = None) -> str | None:
        """The answer, or None if the program has ended or takes longer than `timeout`."""
        assert self._process.stdout
        if select.select([self._process.stdout], [], [], timeout)[0]:
            return self._process.stdout.readline().decode() or None
        return None

    @property
    def errors(self) -> str:
        return read_end(self._errors).decode(errors="replace")


@contextlib.contextmanager
def converse(command: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> Iterator[Conversation]:
    """Starts a program as `run_command` does, and ends it with its children when the block ends."""
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        process, lifeline = _start(stack, command, cwd, env, (subprocess.PIPE, subprocess.PIPE, errors))
        stack.enter_context(contextlib.suppress(BrokenPipeError))
        stack.enter_context(process)
        stack.callback(lifeline.close)
        yield Conversation(process, errors)


def _start(
    stack: contextlib.ExitStack,
    command: str | Sequence[str],
    cwd: Path,
    env: Mapping[str, str] | None,
    streams: tuple[IO[bytes] | int, IO[bytes] | int, IO[bytes]],
) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    """The supervised process, and the pipe whose closing ends it."""
    watched, held = os.pipe()
    stack.callback(os.close, watched)
    lifeline = stack.enter_context(os.fdopen(held, "wb", buffering=0))
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", str(SUPERVISOR), str(watched), *as_words(command)],
        cwd=cwd,
        env={**clean_environment(), "PWD": str(cwd), **(env or {})},
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        pass_fds=[watched],
        start_new_session=True,
    )
    return process, lifeline


def stop_all() -> None:
    """End the commands that other threads wait for, after an interrupt in the main one."""
    for lifeline in list(_lifelines):
        lifeline.close()


def _wait(process: subprocess.Popen[bytes], lifeline: IO[bytes], timeout: float) -> bool:
    _lifelines.add(lifeline)
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        return True
    finally:
        _lifelines.discard(lifeline)
        lifeline.close()
        process.wait()
    return False


def read_end(stream: IO[bytes]) -> bytes:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LARGEST_OUTPUT))
    return stream.read()


def last_lines(output: str, count: int = 8) -> str:
    return "\n".join(line[:500] for line in output[-20_000:].strip().splitlines()[-count:])
