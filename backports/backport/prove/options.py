"""How and where a proof runs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from backport.prove.shared import Shared

DEFAULT_TIMEOUT = 600.0


def _silent(message: str) -> None:
    """Progress goes nowhere unless a caller asks for it."""


class ProveOptions(Struct, frozen=True):
    """`python` is an interpreter or a virtual environment. `timeout` is in seconds, for each test or other step.

    `env` allows building an environment for the fork's tests. `build` is the fork's command that compiles its code.
    `command` is what the user typed, for a hint that can be pasted. `shared` is given where several fixes are tested.
    """

    python: str | Path | None = None
    device: str = "cpu"
    sanitize: bool = False
    timeout: float | None = None
    progress: Callable[[str], None] = _silent
    env: bool = False
    build: str | tuple[str, ...] | None = None
    command: tuple[str, ...] = ()
    shared: Shared | None = None

    @property
    def time_limit(self) -> float:
        return self.timeout or DEFAULT_TIMEOUT
