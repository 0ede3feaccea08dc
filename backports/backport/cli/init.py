"""backport init"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from backport.cli import options
from backport.cli.common import adapter_option, after_writing, json_option, print_json
from backport.cli.options import ForkOptions
from backport.cli.pr import remote_option
from backport.errors import Exit

if TYPE_CHECKING:
    from backport.flows.init.run import Ci


@click.command("init")
@options.fork_options(options.from_option, adapter_option)
@remote_option
@click.option(
    "--ci", type=click.Choice(["github", "gitlab", "none"]), help="Whose workflow to write. Default: by the remote."
)
@click.option(
    "--install",
    metavar="SOURCE",
    default="./.backport-toolkit",
    show_default=True,
    help="Where the workflow's pip gets backport: a folder of the fork, or git+URL@TAG.",
)
@json_option
def command(fork: ForkOptions, remote: str, ci: Ci | None, install: str, as_json: bool) -> int:
    """Write backport.yaml, and a workflow that runs `backport bot` every day. It changes no file and commits none.

    Upstream is --from, or else the remote called `upstream`.
    """
    from backport.flows.init.run import set_up
    from backport.render.escape import visible

    setup = set_up(fork.open(), remote, ci, install)
    with after_writing():
        if as_json:
            print_json(results=[], **vars(setup))
        else:
            lines = [
                *(f"wrote {path}" for path in setup.written),
                *(f"kept {path}" for path in setup.kept),
                "",
                "Next:",
            ]
            click.echo(visible("\n".join([*lines, *(f"- {step}" for step in setup.to_do)])))
    return Exit.OK
