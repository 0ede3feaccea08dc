"""backport retire"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import after_writing, json_option, print_json, progress
from backport.cli.options import ForkOptions, WriteOptions
from backport.errors import Exit


@click.command("retire")
@options.fixes_argument
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option)
@options.write_options
@json_option
def command(fixes: tuple[str, ...], fork: ForkOptions, writing: WriteOptions, as_json: bool) -> int:
    """End the carried fixes that a sync or an upgrade has brought in. The code stays as it is.

    Each gets a record that names upstream's commit, and leaves the series in backport.yaml. Without FIX, every fix
    that can be retired is. Exits 1 if a FIX that you named cannot be.
    """
    from backport.flows.series.retire import retire
    from backport.render.retirement import print_retirement

    outcome = retire(fork.open(), fixes, writing.for_flows(), progress)
    with after_writing():
        if as_json:
            print_json(results=outcome.retired, kept=outcome.kept)
        else:
            print_retirement(outcome, dry_run=writing.dry_run)
    return Exit.STOPPED if fixes and outcome.kept else Exit.OK
