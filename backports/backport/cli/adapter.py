"""backport adapter"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import (
    adapter_option,
    after_writing,
    json_option,
    print_json,
)
from backport.cli.options import ForkOptions, RunOptions
from backport.errors import Exit
from backport.render.escape import visible


@click.group("adapter")
def command() -> None:
    """Draft or check an adapter."""


@command.command("check")
@options.fork_options(adapter_option)
@options.run_options()
@json_option
def check(fork: ForkOptions, running: RunOptions, as_json: bool) -> int:
    """Test each convention that the adapter declares by running the fork's code. It writes nothing.

    Exits 1 if the tree contradicts a declaration or lacks one that it needs, and 4 if a probe could not run.
    """
    from backport.flows.conform.conventions import check_conventions, exit_code
    from backport.render.conform import print_conventions

    workspace = fork.open()
    adapter = workspace.adapter
    rows = check_conventions(adapter, workspace.tree, workspace.with_settings(running.for_proofs()))
    if as_json:
        print_json(results=rows, adapter={"name": adapter.name, "reason": adapter.reason, "lineage": adapter.lineage})
    else:
        click.echo(visible(f"adapter {' < '.join(adapter.lineage)}: {adapter.reason}"))
        print_conventions(rows)
    return exit_code(rows)


@command.command("init")
@click.argument("name", required=False)
@options.fork_options()
@options.run_options()
@json_option
@click.option("--extends", metavar="NAME", help="Start from this shipped adapter, not from the nearest.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The adapter's folder. Default: .backport/adapters/NAME in the fork.",
)
@click.option("--dry-run", is_flag=True, help="Print the draft and write nothing.")
def init(
    name: str | None,
    fork: ForkOptions,
    running: RunOptions,
    extends: str | None,
    output: Path | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Draft an adapter from the nearest shipped one, with the conventions that the fork's code shows.

    NAME defaults to the name of the fork's folder.
    """
    from backport.flows.conform.init import init_adapter
    from backport.read.adapters import OWN_ADAPTERS

    target = fork.open().target
    name = name or target.folder.name
    folder = output or target.folder / OWN_ADAPTERS / name
    drafted = init_adapter(name, target.tree, folder, running.for_proofs(), extends=extends, write=not dry_run)
    done = "This was a dry run: nothing was written." if dry_run else f"Wrote {drafted.path}."
    lines = [drafted.text, f"It extends {drafted.extends}: {drafted.reason}.", *drafted.notes, done]
    with after_writing():
        if as_json:
            print_json(results=[drafted])
        else:
            click.echo(visible("\n".join(lines)))
    return Exit.OK
