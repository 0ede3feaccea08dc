"""Deals a matrix out to the jobs of a CI system, and puts their results together again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from backport.errors import InputError
from backport.flows.matrix.grid import Cell, Fault, Grid, read_grid
from backport.formats.matrix import Device, MatrixFork
from backport.model.values import replace

Row = tuple[MatrixFork, Device]
MOST_JOBS = 256  # GitHub refuses a job matrix with more.


class Shard(Struct, frozen=True):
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

    def of(self, rows: list[Row]) -> list[Row]:
        """Whole rows, so that a job downloads only its own forks."""
        return deal(rows, self.count)[self.number - 1]


def deal(rows: list[Row], count: int) -> list[list[Row]]:
    """The rows of each shard. They are dealt in turn, unless there are too many for a job each.

    Then a job takes several rows, so each shard gets only rows for one runner, if there are shards enough for that.
    """
    by_runner: dict[object, list[Row]] = {}
    for fork, device in rows:
        by_runner.setdefault((device, fork.runners.get(device)), []).append((fork, device))
    groups = list(by_runner.values()) if len(rows) > MOST_JOBS and len(by_runner) <= count else [rows]
    shares = [1] * len(groups)
    for _ in range(count - len(groups)):
        busiest = max(range(len(groups)), key=lambda index: len(groups[index]) / shares[index])
        shares[busiest] += 1
    return [group[turn::share] for group, share in zip(groups, shares, strict=True) for turn in range(share)]


def merge_shards(paths: Sequence[Path]) -> Grid:
    """Folders are searched for JSON files. Every cell of a missing shard becomes a fault."""
    parts = _read_shards(paths)
    first, count = next(iter(parts.values())), next(iter(parts)).count
    missing = [shard for number in range(1, count + 1) if (shard := Shard(number, count)) not in parts]
    faults = [fault for part in parts.values() for fault in part.faults]
    cells = [cell for part in parts.values() for cell in part.results]
    entries: list[Cell | Fault] = [*cells, *faults]
    answered = {(entry.fork, entry.device) for entry in entries}
    for index, (fork, device) in enumerate(first.rows):
        if missing and (fork, device) not in answered:
            # The shards of a larger matrix depend on its runners, which the results do not hold.
            name = f"shard {Shard(index % count + 1, count)}" if len(first.rows) <= MOST_JOBS else "its shard"
            message, hint = f"{name} is missing", "See the log of its job."
            faults += [Fault(fork=fork, device=device, fix=fix, message=message, hint=hint) for fix in first.fixes]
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
