"""backport abort"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import json_option, plain, print_json, progress, target_option
from backport.errors import Exit


@click.command("abort")
@target_option
@json_option
def command(**given: Any) -> int:
    """Undo an apply that stopped at conflict markers or was interrupted. Your own edits are kept."""
    from backport.flows.resume import abort

    aborted = abort(options.workspace_from(given), progress)
    if given["as_json"]:
        print_json(results=[], fix=aborted.fix, restored=aborted.restored, kept=aborted.kept)
        return Exit.OK
    for path in aborted.restored:
        click.echo(f"restored {plain(path)}")
    if aborted.kept:
        click.echo(f"The files as you had edited them are in {plain(aborted.kept)}")
    if not aborted.restored:
        click.echo("No file needed restoring.")
    return Exit.OK
