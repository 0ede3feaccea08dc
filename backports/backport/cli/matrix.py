"""`backport matrix`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct

from backport.cli import options
from backport.cli.common import json_option, patches_option, print_json, progress, python_option, records_option
from backport.errors import Exit, InputError

if TYPE_CHECKING:
    from backport.flows.matrix.grid import Grid
    from backport.formats.matrix import Device

_FILE = click.Path(dir_okay=False, path_type=Path)


class Outputs(Struct, frozen=True):
    """The files that get the grid."""

    output: Path | None
    junit: Path | None
    summary: Path | None


class CellOptions(Struct, frozen=True):
    """Which cells are computed, and how."""

    shard: str | None
    workers: int | None
    no_cache: bool
    device: Device | None
    env: bool
    python: str | None
    timeout: float | None
    patches: tuple[Path, ...]
    records: Path | None
    key: str | None


@click.command("matrix")
@click.argument("files", metavar="[FILE]", nargs=-1, type=click.Path(path_type=Path))
@click.option("--print-jobs", is_flag=True, help="Print a CI job matrix, with a shard for each fork and device.")
@click.option("--merge", is_flag=True, help="Merge shards. FILE is then their JSON files, or a folder of them.")
@options.bundled(
    "outputs",
    Outputs,
    click.option("-o", "--output", type=_FILE, help="Write the JSON to this file."),
    click.option("--junit", type=_FILE, help="Write JUnit XML to this file."),
    click.option("--summary", type=_FILE, envvar="GITHUB_STEP_SUMMARY", help="Add a Markdown summary to this file."),
)
@options.bundled(
    "cells",
    CellOptions,
    click.option("--shard", metavar="I/N", help="Run only this part of the matrix."),
    click.option(
        "-j", "--workers", type=click.IntRange(1), metavar="N", help="Cells at a time. Default: one per core."
    ),
    click.option("--no-cache", is_flag=True, help="Compute every cell anew."),
    click.option("--device", type=click.Choice(["cpu", "cuda"]), help="Use only this device."),
    options.env_option,
    python_option,
    options.timeout_option,
    patches_option,
    records_option,
    options.sign_option,
)
@json_option
def command(
    files: tuple[Path, ...], print_jobs: bool, merge: bool, outputs: Outputs, cells: CellOptions, as_json: bool
) -> int:
    """Prove every patch set on every fork that FILE lists (default: matrix.yaml). The forks stay untouched.

    It fails if a cell is not what the file expects, if a proof fails, or if a cell cannot be decided.
    """
    from backport.formats.matrix import MATRIX_NAME

    if sum(map(bool, (cells.shard, print_jobs, merge))) > 1:
        raise InputError("--shard, --print-jobs and --merge are separate steps", hint="Give one of them.")
    if merge:
        from backport.flows.matrix.shards import merge_shards

        return _report(merge_shards(files), outputs, as_json)
    if files[1:]:
        raise InputError("only one matrix file can be run", hint="To put shards together, add --merge.")
    file = files[0] if files else Path(MATRIX_NAME)
    if not file.exists():
        raise InputError("there is no such file", where=str(file), hint="It lists the forks: see docs/matrix.md.")
    return _print_jobs(file, cells, as_json) if print_jobs else _report(_run(file, cells, outputs), outputs, as_json)


def _print_jobs(file: Path, cells: CellOptions, as_json: bool) -> int:
    from backport.flows.matrix.layout import load_layout

    jobs = {"include": load_layout(file, cells.patches, cells.device).jobs()}
    if as_json:
        print_json(results=[], matrix=jobs)
    else:
        click.echo(json.dumps(jobs))
    return Exit.OK


def _run(file: Path, cells: CellOptions, outputs: Outputs) -> Grid:
    from backport.flows.matrix.layout import load_layout
    from backport.flows.matrix.run import MatrixOptions, run_matrix
    from backport.flows.matrix.shards import Shard
    from backport.prove.options import ProveOptions

    wanted = MatrixOptions(
        proving=ProveOptions(python=cells.python, timeout=cells.timeout, progress=progress, env=cells.env),
        shard=Shard.parse(cells.shard) if cells.shard is not None else None,
        workers=cells.workers,
        use_cache=not cells.no_cache,
        records=cells.records,
        key=Path(cells.key) if cells.key and cells.records else None,
        command=options.command_line(),
        outputs=tuple(filter(None, (outputs.output, outputs.junit, outputs.summary))),
    )
    return run_matrix(load_layout(file, cells.patches, cells.device), wanted)


def _report(grid: Grid, outputs: Outputs, as_json: bool) -> int:
    import msgspec

    from backport.render import matrix as reports

    document = json.dumps(msgspec.to_builtins(grid), indent=2)
    _save(outputs.output, f"{document}\n".encode())
    _save(outputs.junit, reports.junit(grid))
    _save(outputs.summary, reports.step_summary(grid).encode(), "ab")
    click.echo(document if as_json else reports.terminal(grid))
    for line in reports.workflow_commands(grid) if os.environ.get("GITHUB_ACTIONS") == "true" else ():
        click.echo(line, err=True)
    return grid.exit_code


def _save(path: Path | None, data: bytes, mode: str = "wb") -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as stream:
            stream.write(data)
