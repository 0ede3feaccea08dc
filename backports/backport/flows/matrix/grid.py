"""The outcome of a matrix run. `--json` prints it, so fields may be added and never removed."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from backport.errors import Exit, InputError
from backport.result import Result


class Fork(Struct, kw_only=True):
    """`digest` is a release's SHA-256, a commit id, or the digest of a folder's content."""

    name: str
    source: str
    digest: str | None = None
    devices: list[str] = []


class Cell(Result, kw_only=True):
    """`seconds` is how long it took when it was computed."""

    fork: str
    device: str = "cpu"
    expected: str | None = None
    ok: bool = True
    cached: bool = False
    seconds: float = 0

    @property
    def outcome(self) -> str:
        """In the words of an expectation."""
        has_proof = self.status in ("applies", "present", "outdated", "rejected")
        return f"{self.status} {self.proof}" if has_proof else self.status

    @property
    def why(self) -> str:
        return self.problems[0].message if self.problems else self.reason or self.evidence.reason

    @property
    def complaint(self) -> str:
        what = f"expected {self.expected}, got {self.outcome}" if self.expected else self.outcome
        return f"{what}: {self.why}" if self.why else what


class Fault(Struct, kw_only=True):
    """A cell that could not be decided."""

    fork: str
    device: str
    fix: str
    message: str
    hint: str | None = None
    expected: str | None = None

    @property
    def complaint(self) -> str:
        return f"{self.message}. {self.hint}" if self.hint else self.message


class Grid(Struct, kw_only=True):
    """`plan` is a digest of what the whole matrix consists of, by which the shards of one run know each other."""

    format: Literal[1] = 1
    fixes: list[str]
    forks: list[Fork]
    results: list[Cell]
    faults: list[Fault] = []
    shard: str | None = None
    plan: str = ""
    missing_shards: list[str] = []
    ok: bool = True

    def __post_init__(self) -> None:
        self.ok = not self.failures and not self.missing_shards

    @property
    def failures(self) -> list[Cell | Fault]:
        return [*(cell for cell in self.results if not cell.ok), *self.faults]

    @property
    def rows(self) -> list[tuple[str, str]]:
        """Each fork with each of its devices, in the order by which they are dealt to shards."""
        return [(fork.name, device) for fork in self.forks for device in fork.devices]

    @property
    def exit_code(self) -> int:
        codes = [_exit_code(cell) for cell in self.results if not cell.ok]
        return Exit.FAULT if self.faults or self.missing_shards else max(codes, default=Exit.OK)


def _exit_code(cell: Cell) -> int:
    return Exit.FAULT if cell.proof == "error" else Exit.STOPPED if cell.expected else Exit.UNPROVEN


def meets(result: Result, expected: str | None) -> bool:
    """Where nothing is expected, any answer will do but a failed proof."""
    if expected is None:
        return result.status != "rejected"
    status, _, proof = expected.replace(",", "").replace("applied", "applies").partition(" ")
    return result.status == status and proof in ("", result.proof)


def read_grid(path: Path) -> Grid:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Grid)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", where=str(path)) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        hint = "Make it with `backport matrix --output FILE`, and with this version of backport."
        raise InputError(f"is not the output of a matrix run: {error}", where=str(path), hint=hint) from error
