"""backport new"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import after_writing, json_option, print_json
from backport.cli.options import ForkOptions
from backport.errors import Exit
from backport.render.escape import visible


@click.command("new")
@click.argument("name")
@click.option("--commit", "revision", metavar="REV", help="Take this commit or range of the fork.")
@click.option("--title", metavar="TEXT", help="Say what the fix does. Default: the commit's subject.")
@click.option(
    "--patches",
    "into",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where it goes. Default: the first folder in backport.yaml, or .backport/patches.",
)
@options.fork_options(*options.SELECTION)
@json_option
def command(
    name: str, revision: str | None, title: str | None, into: Path | None, fork: ForkOptions, as_json: bool
) -> int:
    """Make a patch set of your own change, with a test to fill in.

    It takes your uncommitted change, or else your last commit.
    """
    from backport.flows.testing.new import new_patch_set
    from backport.render.fixes import summary

    created = new_patch_set(fork.open(), name, revision, title, into)
    fix, test = created.fix, created.test and str(created.test)
    paths = ", ".join(file.path for change in fix.changes for file in change.files)
    prove = shlex.join(["backport", "prove", name, *(["--patches", str(into)] if into else [])])
    lines = [f"{fix.label} {'created' if created.is_new else 'is unchanged'} in {fix.folder}", f"  changes {paths}"]
    lines.append(f"Fill in {test}, and run `{prove}`." if test else f"The change has its own tests: run `{prove}`.")
    with after_writing():
        if as_json:
            print_json(results=[summary(fix) | {"status": "recorded" if created.is_new else "unchanged", "test": test}])
        else:
            click.echo(visible("\n".join(lines)))
    return Exit.OK
