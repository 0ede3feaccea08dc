"""backport status"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import json_option, print_json
from backport.cli.options import ForkOptions
from backport.errors import Exit


@click.command("status")
@options.fixes_argument
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option, *options.SELECTION, *options.PATCH_FILES)
@json_option
@click.option("--check", is_flag=True, help="Exit 1 unless every fix is present or not-affected.")
def command(fixes: tuple[str, ...], fork: ForkOptions, check: bool, as_json: bool) -> int:
    """Say whether a fork has, lacks or cannot take each fix. It writes nothing and runs no test.

    Without FIX: the series in backport.yaml, or else every patch set for this fork and whatever else it carries.
    """
    from backport.flows.status import status
    from backport.render.results import print_summary

    standing = status(fork.open(), fixes)
    if as_json:
        print_json(results=standing.results, interrupted=standing.interrupted, pending=standing.pending)
    else:
        waiting = f"{standing.pending} waits for `backport continue` or `backport abort`." if standing.pending else None
        print_summary(standing.results, [note for note in (standing.interrupted, waiting) if note])
    return Exit.STOPPED if check and not standing.needs_nothing else Exit.OK
