"""Runs one command and ends everything that it started: `python -I -S supervisor.py LIFELINE COMMAND...`.

LIFELINE is a pipe whose other end the tool holds. It closes at a time limit, and also when the tool is killed.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
from pathlib import Path

CANNOT_START = 127
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, a daemon that leaves the command's session becomes our child instead of init's."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.parent.name))
    return found


def end_all(leader: int) -> None:
    """Ends the process group of `leader`, and every other child of this process."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError, PermissionError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in _children():
                    os.kill(child, signal.SIGKILL)
                os.waitpid(-1, 0)


def _start(command: list[str]) -> int:
    if child := os.fork():
        return child
    try:
        os.setsid()
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a child would inherit that.
            signal.signal(ignored, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]} cannot be run: {error.strerror}", file=sys.stderr, flush=True)
    os._exit(CANNOT_START)


def supervise(lifeline: int, command: list[str]) -> int:
    """The command's exit code, or 128 plus the number of the signal that ended it, as in a shell."""
    os.set_inheritable(lifeline, False)
    adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = _start(command)
    try:
        while lifeline not in select.select([lifeline, woken], [], [])[0]:
            os.read(woken, 4096)
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        end_all(child)


if __name__ == "__main__":
    sys.exit(supervise(int(sys.argv[1]), sys.argv[2:]))
