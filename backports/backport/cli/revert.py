"""backport revert"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    after_writing,
    json_option,
    print_json,
    progress,
)
from backport.cli.options import ForkOptions, WriteOptions


@click.command("revert")
@options.fix_argument
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option, options.strip_option, options.force_option)
@options.write_options
@json_option
def command(fix: str, fork: ForkOptions, writing: WriteOptions, as_json: bool) -> int:
    """Take a fix out again, also after later edits nearby, and record it."""
    from backport.decide.results import apply_exit_code
    from backport.flows.revert import revert
    from backport.render.results import print_results

    result = revert(fork.open(), fix, writing.for_flows(), progress)
    with after_writing():
        if as_json:
            print_json(results=[result])
        else:
            print_results([result], "" if result.record else "Nothing was written.")
    return apply_exit_code([result])
