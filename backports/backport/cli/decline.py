"""backport decline"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    after_writing,
    json_option,
    print_json,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit


@click.command("decline")
@click.argument("commit")
@click.option("--because", required=True, metavar="TEXT", help="Why the fork will not take it.")
@options.fork_options(options.from_option)
@json_option
def command(commit: str, because: str, fork: ForkOptions, as_json: bool) -> int:
    """Note in backport.yaml why the fork will not take an upstream commit, so that `scan` stops listing it."""
    from backport.flows.scan.decline import decline

    entry = decline(fork.open(), commit, because)
    with after_writing():
        if as_json:
            print_json(results=[entry])
        else:
            file = fork.config or "backport.yaml"
            click.echo(f"{entry.commit[:12]} is declined in {file}. Commit that file to share the decision.")
    return Exit.OK
