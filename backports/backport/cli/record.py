"""backport record"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from backport.cli import options
from backport.cli.common import json_option, plain, print_json, target_option
from backport.errors import Exit


@click.command("record")
@click.argument("revision", metavar="COMMIT")
@options.from_option
@click.option("--name", required=True, help="The patch set's name. A changed fix becomes its next version.")
@click.option(
    "--patches",
    "into",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where it goes. Default: the first folder in backport.yaml, or .backport/patches.",
)
@options.repository_option
@options.selection_options
@target_option
@json_option
def command(**given: Any) -> int:
    """Turn an upstream fix into a patch set that needs no clone to apply.

    COMMIT is a commit, a merge commit, a range (A..B), a pull request (pr/123, or its URL) or a patch file.
    """
    from backport.cli.show import summary
    from backport.flows.record import record

    fix, is_new = record(options.workspace_from(given), given["revision"], given["name"], given["into"])
    if given["as_json"]:
        print_json(results=[summary(fix) | {"status": "recorded" if is_new else "unchanged"}])
        return Exit.OK
    click.echo(plain(f"{fix.label} {'recorded' if is_new else 'is unchanged'} in {fix.folder}\n  {fix.spec.title}"))
    tests = fix.spec.regression.tests if fix.spec.regression else ()
    click.echo(plain(f"  regression: {', '.join(tests) or 'none, since the fix changes no Python test'}"))
    if fix.spec.left_out:
        click.echo(plain(f"  left out: {', '.join(fix.spec.left_out)}"))
    patches = f" --patches {given['into']}" if given["into"] else ""
    click.echo(plain(f"Commit that folder to keep it. `backport apply {fix.spec.name}{patches}` carries it in."))
    return Exit.OK
