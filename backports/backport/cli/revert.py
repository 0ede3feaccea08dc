"""backport revert"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import progress


@click.command("revert")
@options.fix_argument
@options.workspace_options
@options.from_option
@options.writing_options
def command(**given: Any) -> int:
    """Take a fix out again, also after later edits nearby, and record it."""
    from backport.flows.options import ApplyOptions
    from backport.flows.revert import revert
    from backport.flows.trial import exit_code
    from backport.prove.options import ProveOptions
    from backport.render.results import print_results

    wanted = ApplyOptions(
        dry_run=given["dry_run"],
        commit=not given["no_commit"],
        signoff=given["signoff"],
        key=given["key"],
        command=options.command_line(),
    )
    result = revert(options.workspace_from(given), given["fix"], wanted, ProveOptions(progress=progress))
    print_results([result], given["as_json"], closing="" if result.status == "reverted" else "Nothing was written.")
    return exit_code([result])
