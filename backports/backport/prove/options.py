"""How and where a proof runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DEFAULT_TIMEOUT = 600.0


def _silent(message: str) -> None:
    """Progress goes nowhere unless a caller asks for it."""


@dataclass(frozen=True)
class ProveOptions:
    """`python` is an interpreter or a virtual environment. `timeout` is in seconds, for each process."""

    python: str | Path | None = None
    device: str = "cpu"
    sanitize: bool = False
    timeout: float | None = None
    progress: Callable[[str], None] = _silent

    @property
    def time_limit(self) -> float:
        return self.timeout or DEFAULT_TIMEOUT
