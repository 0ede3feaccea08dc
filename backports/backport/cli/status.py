"""backport status"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import print_json
from backport.errors import Exit


@click.command("status")
@options.fixes_argument
@options.workspace_options
@options.from_option
@options.selection_options
@click.option("--check", is_flag=True, help="Exit 1 unless every fix is present or not-affected.")
def command(**given: Any) -> int:
    """Say whether a fork has, lacks or cannot take each fix. It writes nothing and runs no test.

    Without FIX: the series in backport.yaml, or else every patch set for this fork and whatever else it carries.
    """
    from backport.flows.status import status
    from backport.render.results import print_summary

    standing = status(options.workspace_from(given), given["fixes"])
    if given["as_json"]:
        print_json(results=standing.results, interrupted=standing.interrupted, pending=standing.pending)
    else:
        waiting = f"{standing.pending} waits for `backport continue` or `backport abort`." if standing.pending else None
        print_summary(standing.results, [note for note in (standing.interrupted, waiting) if note])
    settled = standing.results and all(result.status in ("present", "not-affected") for result in standing.results)
    return Exit.STOPPED if given["check"] and (not settled or standing.interrupted or standing.pending) else Exit.OK
