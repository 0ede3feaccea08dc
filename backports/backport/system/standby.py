"""Keeps a program that is slow to start running from one use to the next, until the command ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Protocol


class Program(Protocol):
    def close(self) -> None: ...


_waiting: ContextVar[dict[str, Program] | None] = ContextVar("waiting", default=None)


@contextlib.contextmanager
def keeping_programs() -> Iterator[None]:
    """Outside such a block, a program that is put back ends at once."""
    waiting: dict[str, Program] = {}
    token = _waiting.set(waiting)
    try:
        yield
    finally:
        _waiting.reset(token)
        _close_all(waiting)


def take(key: str) -> Program | None:
    """The program that was put back under this key, if it still waits."""
    return (_waiting.get() or {}).pop(key, None)


def put_back(key: str, program: Program) -> None:
    """Only the last one waits, since each may hold a gigabyte."""
    waiting = _waiting.get()
    if waiting is None:
        program.close()
    else:
        _close_all(waiting)
        waiting[key] = program


def _close_all(waiting: dict[str, Program]) -> None:
    while waiting:
        waiting.popitem()[1].close()
