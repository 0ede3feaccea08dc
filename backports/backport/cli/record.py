"""backport record"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import json_option, print_json
from backport.cli.options import ForkOptions
from backport.errors import Exit
from backport.render.escape import visible


@click.command("record")
@click.argument("revision", metavar="COMMIT")
@click.option("--name", required=True, help="The patch set's name. A changed fix becomes its next version.")
@click.option(
    "--patches",
    "into",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where it goes. Default: the first folder in backport.yaml, or .backport/patches.",
)
@options.fork_options(options.from_option, options.repository_option, *options.SELECTION, *options.PATCH_FILES)
@json_option
def command(revision: str, name: str, into: Path | None, fork: ForkOptions, as_json: bool) -> int:
    """Turn an upstream fix into a patch set that needs no clone to apply.

    COMMIT is a commit, a merge commit, a range (A..B), a pull request (pr/123, or its URL) or a patch file.
    """
    from backport.flows.record import record
    from backport.render.fixes import summary

    fix, is_new = record(fork.open(), revision, name, into)
    if as_json:
        print_json(results=[summary(fix) | {"status": "recorded" if is_new else "unchanged"}])
        return Exit.OK
    click.echo(visible(f"{fix.label} {'recorded' if is_new else 'is unchanged'} in {fix.folder}\n  {fix.spec.title}"))
    tests = fix.spec.regression.tests if fix.spec.regression else ()
    click.echo(visible(f"  regression: {', '.join(tests) or 'none, since the fix changes no Python test'}"))
    if fix.spec.left_out:
        click.echo(visible(f"  left out: {', '.join(fix.spec.left_out)}"))
    patches = f" --patches {into}" if into else ""
    click.echo(visible(f"Commit that folder to keep it. `backport apply {fix.spec.name}{patches}` carries it in."))
    return Exit.OK
