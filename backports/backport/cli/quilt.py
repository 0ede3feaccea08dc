"""backport quilt"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import json_option, print_json
from backport.cli.options import ForkOptions
from backport.errors import Exit
from backport.render.escape import visible

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group("quilt")
def command() -> None:
    """Import or export a quilt series with DEP-3 headers."""


@command.command("import")
@click.argument("series", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--patches",
    "into",
    type=_FOLDER,
    help="Where they go. Default: the first folder in backport.yaml, or .backport/patches.",
)
@options.fork_options()
@json_option
def import_(series: Path, into: Path | None, fork: ForkOptions, as_json: bool) -> int:
    """Make a patch set of each patch in a series.

    SERIES is the series file, its folder, or a source tree with debian/patches or patches.
    """
    from backport.flows.quilt.importing import import_series
    from backport.flows.workspace import OWN_PATCHES
    from backport.render.fixes import summary

    workspace = fork.open()
    into = into or workspace.target.folder / next(iter(workspace.config.patches), OWN_PATCHES)
    saved = import_series(series, into)
    statuses = [(fix, "recorded" if is_new else "unchanged") for fix, is_new in saved]
    names = [fix.spec.name for fix, _ in saved]
    if as_json:
        print_json(results=[summary(fix) | {"status": status} for fix, status in statuses], series=names)
        return Exit.OK
    for fix, status in statuses:
        click.echo(visible(f"{fix.label} {status}: {fix.spec.title}"))
    click.echo(visible(f"\nThey are in {into}. To keep their order, put this in backport.yaml:\n\nseries:"))
    click.echo("\n".join(f"  - {name}" for name in names))
    return Exit.OK


@command.command("export")
@options.fixes_argument
@click.option("--to", "folder", type=_FOLDER, required=True, help="The series' folder, such as debian/patches.")
@click.option("--overwrite", is_flag=True, help="Replace patches of the same name that differ.")
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option, *options.SELECTION)
@json_option
def export(fixes: tuple[str, ...], folder: Path, overwrite: bool, fork: ForkOptions, as_json: bool) -> int:
    """Write fixes as patches for the target, and list them in the folder's series. It runs no test.

    Without FIX: the series in backport.yaml, or else every patch set for this fork and whatever else it carries.
    """
    from backport.flows.quilt.exporting import plan_export, write_series
    from backport.render.results import print_summary

    planned = plan_export(fork.open(), fixes)
    written = {} if planned.stopped else planned.files
    if written:
        write_series(planned.patches, folder, overwrite=overwrite)
    if as_json:
        print_json(results=planned.results, written=written)
    else:
        print_summary(planned.results, [])
        lines = [f"wrote {folder / name}" for name in written.values()]
        click.echo(visible("\n" + "\n".join(lines or ["Nothing was written."])))
    return Exit.STOPPED if planned.stopped else Exit.OK
