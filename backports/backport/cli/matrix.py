"""`backport matrix`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backport.cli import options
from backport.cli.common import json_option, patches_option, print_json, progress, python_option, records_option
from backport.errors import Exit, InputError

if TYPE_CHECKING:
    from backport.flows.matrix.grid import Grid

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("matrix")
@click.argument("files", metavar="[FILE]", nargs=-1, type=click.Path(path_type=Path))
@click.option("--shard", metavar="I/N", help="Run only this part of the matrix.")
@click.option("--print-jobs", is_flag=True, help="Print a CI job matrix, with a shard for each fork and device.")
@click.option("--merge", is_flag=True, help="Merge shards. FILE is then their JSON files, or a folder of them.")
@click.option("-o", "--output", type=_FILE, help="Write the JSON to this file.")
@click.option("--junit", type=_FILE, help="Write JUnit XML to this file.")
@click.option("--summary", type=_FILE, envvar="GITHUB_STEP_SUMMARY", help="Add a Markdown summary to this file.")
@click.option("-j", "--workers", type=click.IntRange(1), metavar="N", help="Cells at a time. Default: one per core.")
@click.option("--no-cache", is_flag=True, help="Compute every cell anew.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="Use only this device.")
@python_option
@options.timeout_option
@patches_option
@records_option
@options.sign_option
@json_option
def command(**given: Any) -> int:
    """Prove every patch set on every fork that FILE lists (default: matrix.yaml). The forks stay untouched.

    It fails if a cell is not what the file expects, if a proof fails, or if a cell cannot be decided.
    """
    from backport.formats.matrix import MATRIX_NAME

    if sum(map(bool, (given["shard"], given["print_jobs"], given["merge"]))) > 1:
        raise InputError("--shard, --print-jobs and --merge are separate steps", hint="Give one of them.")
    if given["merge"]:
        from backport.flows.matrix.shards import merge_shards

        return _report(merge_shards(given["files"]), given)
    if given["files"][1:]:
        raise InputError("only one matrix file can be run", hint="To put shards together, add --merge.")
    file = given["files"][0] if given["files"] else Path(MATRIX_NAME)
    if not file.exists():
        raise InputError("there is no such file", where=str(file), hint="It lists the forks: see docs/matrix.md.")
    return _print_jobs(file, given) if given["print_jobs"] else _report(_run(file, given), given)


def _print_jobs(file: Path, given: dict[str, Any]) -> int:
    from backport.flows.matrix.layout import load_layout

    jobs = {"include": load_layout(file, given["patches"], given["device"]).jobs()}
    if given["as_json"]:
        print_json(results=[], matrix=jobs)
    else:
        click.echo(json.dumps(jobs))
    return Exit.OK


def _run(file: Path, given: dict[str, Any]) -> Grid:
    from backport.flows.matrix.layout import load_layout
    from backport.flows.matrix.run import MatrixOptions, run_matrix
    from backport.flows.matrix.shards import Shard
    from backport.prove.options import ProveOptions

    wanted = MatrixOptions(
        proving=ProveOptions(python=given["python"], timeout=given["timeout"], progress=progress),
        shard=Shard.parse(given["shard"]) if given["shard"] is not None else None,
        workers=given["workers"],
        use_cache=not given["no_cache"],
        records=given["records"],
        key=Path(given["key"]) if given["key"] and given["records"] else None,
        command=options.command_line(),
        outputs=tuple(given[name] for name in ("output", "junit", "summary") if given[name]),
    )
    return run_matrix(load_layout(file, given["patches"], given["device"]), wanted)


def _report(grid: Grid, given: dict[str, Any]) -> int:
    import msgspec

    from backport.render import matrix as reports

    document = json.dumps(msgspec.to_builtins(grid), indent=2)
    _save(given["output"], f"{document}\n".encode())
    _save(given["junit"], reports.junit(grid))
    _save(given["summary"], reports.step_summary(grid).encode(), "ab")
    click.echo(document if given["as_json"] else reports.terminal(grid))
    for line in reports.workflow_commands(grid) if os.environ.get("GITHUB_ACTIONS") == "true" else ():
        click.echo(line, err=True)
    return grid.exit_code


def _save(path: Path | None, data: bytes, mode: str = "wb") -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as stream:
            stream.write(data)
