"""backport list"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    json_option,
    patches_option,
    print_json,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit


@click.command("list")
@options.fork_options(patches_option)
@json_option
def command(fork: ForkOptions, as_json: bool) -> int:
    """List the patch sets: the shipped ones, the fork's own, and those under --patches."""
    from backport.render.fixes import print_list, summary

    fixes = fork.open().library.all()
    if as_json:
        print_json(results=[summary(fix) for fix in fixes])
    else:
        print_list(fixes)
    return Exit.OK
