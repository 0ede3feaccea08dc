"""Notes each use of a stand-in, and each substitution, in files that child processes append to as well."""

from __future__ import annotations

import contextlib
from pathlib import Path

from backport_harness.errors import HarnessFault


class StandInUsed(HarnessFault):
    """The code needed the real thing, which this environment lacks. That says nothing about the fork."""


class Notes:
    def __init__(self) -> None:
        self._folder: Path | None = None
        self._uses_taken = 0
        self._noted: set[str] = set()

    def keep_in(self, folder: Path) -> None:
        self._folder, self._uses_taken, self._noted = folder, 0, set()

    def use(self, name: str) -> None:
        self._append("uses", name)

    def refuse(self, name: str) -> StandInUsed:
        """Notes the use, and returns the error to raise for it."""
        self.use(name)
        return StandInUsed(f"{name} is needed, and this environment has only a stand-in for it")

    def substituted(self, sentence: str) -> None:
        if sentence not in self._noted:
            self._noted.add(sentence)
            self._append("substitutions", sentence)

    def take_uses(self) -> list[str]:
        uses = self._lines("uses")
        taken, self._uses_taken = self._uses_taken, len(uses)
        return list(dict.fromkeys(uses[taken:]))

    def substitutions(self) -> list[str]:
        return sorted(set(self._lines("substitutions")))

    def _append(self, name: str, line: str) -> None:
        if self._folder:
            with contextlib.suppress(FileNotFoundError), _open(self._folder / name, "ab", buffering=0) as stream:
                stream.write(f"{line}\n".encode())

    def _lines(self, name: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            if self._folder:
                with _open(self._folder / name, "rb") as stream:
                    return stream.read().decode().splitlines()
        return []


# Bound now, because a test may replace `open` with a mock.
_open = open

NOTES = Notes()
