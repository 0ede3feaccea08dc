"""backport continue"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import json_option, progress, target_option


@click.command("continue")
@target_option
@click.option(
    "--save-port", metavar="NAME", help="Keep the resolution in the patch set, for when the conflict returns."
)
@click.option("--also", metavar="PATH", multiple=True, help="A further file that the resolution edits.")
@click.option("--force", is_flag=True, help="Write even if the static checks fail. The record says so.")
@click.option("--no-verify", is_flag=True, help="Run neither the regression nor the fork's checks.")
@json_option
def command(**given: Any) -> int:
    """Finish an apply after you resolved its conflict markers.

    Your resolution is checked, proven, recorded and committed with the options that `apply` was given. Then the
    fixes that waited behind it are applied.
    """
    from backport.flows.resume import Resumption, resume
    from backport.flows.trial import exit_code
    from backport.render.results import print_results

    wanted = Resumption(given["also"], given["save_port"], given["force"], given["no_verify"])
    results = resume(options.workspace_from(given), wanted, progress)
    print_results(results, given["as_json"])
    return exit_code(results)
