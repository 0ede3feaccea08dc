"""backport abort"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    after_writing,
    json_option,
    print_json,
    progress,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit
from backport.render.escape import visible


@click.command("abort")
@options.fork_options()
@json_option
def command(fork: ForkOptions, as_json: bool) -> int:
    """Undo an apply that stopped at conflict markers or was interrupted, or drop a refresh that waits.

    Your own edits are kept.
    """
    from backport.flows.abort import Aborted, abort
    from backport.flows.series.refresh.waiting import drop, waiting_refresh

    workspace = fork.open()
    if paused := waiting_refresh(workspace):
        kept = drop(paused)
        aborted = Aborted(kept=str(kept) if kept else None)
        lines = [f"The refresh of {', '.join(paused.settings.request.names)} is dropped. No patch was changed."]
    else:
        aborted = abort(workspace, progress)
        lines = [f"restored {path}" for path in aborted.restored] or ["No file needed restoring."]
    if aborted.kept:
        lines.append(f"The files as you had edited them are in {aborted.kept}")
    if aborted.dropped:
        lines.append(f"These fixes wait no longer: {', '.join(aborted.dropped)}")
    with after_writing():
        if as_json:
            print_json(results=[], **vars(aborted))
        else:
            click.echo(visible("\n".join(lines)))
    return Exit.OK
