"""backport adapter init | check"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backport.cli import options
from backport.cli.common import (
    adapter_option,
    device_option,
    json_option,
    plain,
    print_json,
    python_option,
    target_option,
)

if TYPE_CHECKING:
    from backport.flows.conform.conventions import Checked

_COLOURS = {"holds": "green", "absent": None, "untested": "yellow", "could-not-run": "yellow"}
_shared = options.together(target_option, json_option, python_option, device_option, options.timeout_option)


@click.group("adapter")
def command() -> None:
    """Draft or check an adapter."""


@command.command("check")
@_shared
@adapter_option
def check(**given: Any) -> int:
    """Test each convention that the adapter declares by running the fork's code. It writes nothing.

    Exits 1 if the tree contradicts a declaration or lacks one that it needs, and 4 if a probe could not run.
    """
    from backport.flows.conform.conventions import check_conventions, exit_code

    workspace = options.workspace_from(given)
    adapter = workspace.adapter
    rows = check_conventions(adapter, workspace.tree, options.proving_from({**given, "sanitize": False}))
    if given["as_json"]:
        print_json(results=rows, adapter={"name": adapter.name, "reason": adapter.reason, "lineage": adapter.lineage})
    else:
        click.echo(plain(f"adapter {' < '.join(adapter.lineage)}: {adapter.reason}"))
        _print_conventions(rows)
    return exit_code(rows)


@command.command("init")
@click.argument("name", required=False)
@_shared
@click.option("--extends", metavar="NAME", help="Start from this shipped adapter, not from the nearest.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The adapter's folder. Default: .backport/adapters/NAME in the fork.",
)
@click.option("--dry-run", is_flag=True, help="Print the draft and write nothing.")
def init(**given: Any) -> int:
    """Draft an adapter from the nearest shipped one, with the conventions that the fork's code shows.

    NAME defaults to the name of the fork's folder.
    """
    from backport.flows.conform.init import init_adapter
    from backport.read.adapters import OWN_ADAPTERS

    target = options.workspace_from(given).target
    name = given["name"] or target.folder.name
    folder = given["output"] or target.folder / OWN_ADAPTERS / name
    proving = options.proving_from({**given, "sanitize": False})
    drafted = init_adapter(name, target.tree, folder, proving, extends=given["extends"], write=not given["dry_run"])
    if given["as_json"]:
        print_json(results=[drafted])
        return 0
    done = "This was a dry run: nothing was written." if given["dry_run"] else f"Wrote {drafted.path}."
    click.echo(
        plain("\n".join([drafted.text, f"It extends {drafted.extends}: {drafted.reason}.", *drafted.notes, done]))
    )
    return 0


def _print_conventions(rows: Sequence[Checked]) -> None:
    if not rows:
        click.echo("It declares no conventions.")
    for row in rows:
        verdict = click.style(row.verdict.replace("could-not-", "could not "), fg=_COLOURS.get(row.verdict, "red"))
        values = (
            f"{word} {value}" for word, value in (("declared", row.declared), ("observed", row.observed)) if value
        )
        click.echo(f"{plain(row.convention)}: {', '.join([verdict, *map(plain, values)])}\n  {plain(row.message)}")
