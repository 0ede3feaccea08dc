"""backport continue"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    after_writing,
    json_option,
    print_error,
    print_json,
    progress,
)
from backport.cli.options import ForkOptions


@click.command("continue")
@options.fork_options(options.force_option)
@click.option(
    "--save-port", metavar="NAME", help="Keep the resolution in the patch set, for when the conflict returns."
)
@click.option("--also", metavar="PATH", multiple=True, help="A further file that the resolution edits.")
@click.option("--skip", is_flag=True, help="Pass over the fix that stopped, and go on with the rest.")
@options.no_verify_option
@json_option
def command(
    fork: ForkOptions, save_port: str | None, also: tuple[str, ...], skip: bool, no_verify: bool, as_json: bool
) -> int:
    """Finish an apply after you resolved its conflict markers.

    Your resolution is checked, proven, recorded and committed with the options that `apply` was given. Then the
    fixes that waited behind it are applied. If one of those stops, they wait for another `continue`.

    It also finishes a refresh, from the copy in which you resolved that.
    """
    from backport.decide.results import apply_exit_code
    from backport.flows.resume import Resumption, resume
    from backport.flows.series.refresh.waiting import waiting_refresh
    from backport.render.results import print_results

    if skip and (save_port or also):
        raise click.UsageError("--skip gives the fix up, so there is no resolution for --save-port or --also.")
    workspace = fork.open()
    if paused := waiting_refresh(workspace):
        from backport.cli.refresh import show
        from backport.flows.series.refresh.run import resume as resume_refresh

        if skip:
            raise click.UsageError("--skip is for an apply. To give a refresh up, run `backport abort`.")
        if save_port:
            raise click.UsageError("--save-port is for an apply. A refresh keeps your resolution in the new patch.")
        return show(resume_refresh(paused, progress, force=fork.force, also=also), as_json)
    resumed = resume(workspace, Resumption(also, save_port, fork.force, no_verify, skip), progress)
    closing = []
    if skipped := resumed.skipped:
        closing.append(f"Skipped {skipped.fix}." + (f" Your edits are kept in {skipped.kept}." if skipped.kept else ""))
    if resumed.waiting:
        closing.append(f"Still waiting: {', '.join(resumed.waiting)}.")
        closing.append("Run `backport continue` again, pass one over with --skip, or drop them with `backport abort`.")
    with after_writing():
        if not as_json:
            print_results(resumed.results, " ".join(closing))
        if resumed.failure:
            print_error(resumed.failure, as_json, resumed.results)
        elif as_json:
            print_json(results=resumed.results, waiting=resumed.waiting, skipped=skipped and skipped.fix)
    return resumed.failure.exit_code if resumed.failure else apply_exit_code(resumed.results)
