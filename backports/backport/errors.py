"""Expected failures, and the exit codes that scripts rely on."""

from __future__ import annotations

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    STOPPED = 1
    BAD_INPUT = 2
    UNPROVEN = 3
    FAULT = 4
    INTERRUPTED = 130


class BackportError(Exception):
    """A failure that says what went wrong, where, and what to try."""

    kind = "fault"
    exit_code: int = Exit.FAULT

    def __init__(self, message: str, *, where: str | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class InputError(BackportError):
    """A file, an argument or the target's state is at fault, and the user can mend it."""

    kind = "input"
    exit_code = Exit.BAD_INPUT


class EnvironmentFault(BackportError):
    """The machine is at fault: git, the disk, the network or the interpreter."""

    kind = "environment"
