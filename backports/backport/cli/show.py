"""backport show"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import (
    json_option,
    patches_option,
    print_json,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit


@click.command("show")
@options.fix_argument
@options.fork_options(patches_option, options.from_option)
@json_option
def command(fix: str, fork: ForkOptions, as_json: bool) -> int:
    """Describe a patch set, a patch file or, with --from, an upstream commit."""
    from backport.render.fixes import diff_of, print_fix, summary

    found = fork.open().fix(fix, Path())
    if as_json:
        details = {"patch_set": found.spec, "ports": [port.name for port in found.ports], "diff": diff_of(found)}
        print_json(results=[summary(found) | details])
    else:
        print_fix(found)
    return Exit.OK
