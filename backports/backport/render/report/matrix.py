"""The HTML page of a matrix run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from backport.flows.matrix.grid import Grid, read_grid
from backport.model.tree import MemoryTree
from backport.provenance.origin import origin_of
from backport.provenance.store import load_records
from backport.read.folders import shipped
from backport.read.patchsets import Library
from backport.render.report.grid import Cell
from backport.render.report.html import render


def matrix_page(path: Path, records: Path | None, patches: Sequence[Path]) -> str:
    """`records` has a folder for each fork, and gives the cells their history."""
    grid = read_grid(path)
    alerts = [f"This is shard {grid.shard} only."] if grid.shard else []
    alerts += [f"Shard {shard} is missing, and so are its cells." for shard in grid.missing_shards]
    return render("Fixes by fork", list(_cells(grid, records, Library([*patches, shipped("patches")]))), alerts)


def _cells(grid: Grid, records: Path | None, library: Library) -> Iterator[Cell]:
    origins = {label: origin_of(fix) for label in grid.fixes if (fix := library.find(label))}
    has_devices = len({cell.device for cell in grid.results} | {fault.device for fault in grid.faults}) > 1
    for fork in grid.forks:
        kept = load_records(MemoryTree({}), records / fork.name) if records else []
        for result in (result for result in grid.results if result.fork == fork.name):
            history = [record for record in kept if record.fix.partition("@")[0] == result.fix.partition("@")[0]]
            yield Cell(
                f"{fork.name} ({result.device})" if has_devices else fork.name,
                result.fix,
                result.status,
                result,
                alert="" if result.ok or not result.expected else f"The matrix file expects: {result.expected}.",
                history=history,
                origin=history[-1].origin if history else origins.get(result.fix),
            )
        for fault in (fault for fault in grid.faults if fault.fork == fork.name):
            name = f"{fork.name} ({fault.device})" if has_devices else fork.name
            yield Cell(name, fault.fix or "any fix", "fault", alert=" ".join(filter(None, (fault.message, fault.hint))))
