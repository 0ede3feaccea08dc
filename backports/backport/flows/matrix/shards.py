"""Deals a matrix out to the jobs of a CI system, and puts their results together again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from backport.errors import InputError
from backport.flows.matrix.grid import Cell, Fault, Grid, read_grid

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Shard:
        found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"`{text}` is not a shard", hint="Write I/N, where I counts from 1 to N, as in 2/4.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def of(self, rows: list[T]) -> list[T]:
        """Whole rows, so that a job downloads only its own forks."""
        return rows[self.number - 1 :: self.count]


def merge_shards(paths: Sequence[Path]) -> Grid:
    """Folders are searched for JSON files. Every cell of a missing shard becomes a fault."""
    parts = _read_shards(paths)
    first, count = next(iter(parts.values())), next(iter(parts)).count
    missing = [shard for number in range(1, count + 1) if (shard := Shard(number, count)) not in parts]
    faults = [fault for part in parts.values() for fault in part.faults]
    faults += [
        Fault(fork=fork, device=device, fix=fix, message=f"shard {shard} is missing", hint="See the log of its job.")
        for shard in missing
        for fork, device in shard.of(first.rows)
        for fix in first.fixes
    ]
    cells = [cell for part in parts.values() for cell in part.results]
    digests = {fork.name: fork.digest for part in parts.values() for fork in part.forks if fork.digest}
    places = {(*row, fix): (y, x) for y, row in enumerate(first.rows) for x, fix in enumerate(first.fixes)}

    def place(entry: Cell | Fault) -> tuple[int, ...]:
        return places.get((entry.fork, entry.device, entry.fix), ())

    return Grid(
        fixes=first.fixes,
        forks=[replace(fork, digest=digests.get(fork.name)) for fork in first.forks],
        results=sorted(cells, key=place),
        faults=sorted(faults, key=place),
        plan=first.plan,
        missing_shards=list(map(str, missing)),
    )


def _read_shards(paths: Sequence[Path]) -> dict[Shard, Grid]:
    files = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    if not files:
        raise InputError("there is no shard to merge", hint="Name the files that --shard runs wrote with --output.")
    parts: dict[Shard, Grid] = {}
    for file in files:
        part = read_grid(file)
        shard = Shard.parse(part.shard or "1/1")
        if shard in parts:
            raise InputError(f"is shard {shard} again", where=str(file), hint="Give each shard once.")
        if any(other.count != shard.count or grid.plan != part.plan for other, grid in parts.items()):
            hint = "Every shard needs the same matrix file, patch sets, --device and number of shards."
            raise InputError(f"is not from the same matrix as {files[0]}", where=str(file), hint=hint)
        parts[shard] = part
    return parts
