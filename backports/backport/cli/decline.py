"""backport decline"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import json_option, print_json, target_option
from backport.errors import Exit


@click.command("decline")
@click.argument("commit")
@click.option("--because", required=True, metavar="TEXT", help="Why the fork will not take it.")
@options.from_option
@target_option
@json_option
def command(**given: Any) -> int:
    """Note in backport.yaml why the fork will not take an upstream commit, so that `scan` stops listing it."""
    from backport.flows.scan.decline import decline

    entry = decline(options.workspace_from(given), given["commit"], given["because"])
    if given["as_json"]:
        print_json(results=[entry])
    else:
        click.echo(f"{entry.commit[:12]} is declined in backport.yaml. Commit that file to share the decision.")
    return Exit.OK
