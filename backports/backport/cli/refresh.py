"""backport refresh"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from backport.cli import options
from backport.cli.common import adapter_option, after_writing, json_option, patches_option, print_json, progress
from backport.cli.options import ForkOptions

if TYPE_CHECKING:
    from backport.flows.series.refresh.report import Refreshed


@click.command("refresh")
@click.argument("names", metavar="PATCH...", nargs=-1, required=True, shell_complete=options.complete_fix)
@options.fork_options(
    *options.PATCH_FILES,
    options.from_option,
    patches_option,
    adapter_option,
    click.option("--force", is_flag=True, help="Exit 0 even if the static checks fail. They are still shown."),
)
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write them here.")
@click.option("--in-place", is_flag=True, help="Replace each patch, and keep the old one as NAME.orig.")
@click.option("--markers", is_flag=True, help="On a conflict, write markers into a copy and wait for `continue`.")
@click.option("--resolver", metavar="COMMAND", help="Hand each conflicted file to this program, in a copy.")
@json_option
def command(
    names: tuple[str, ...],
    fork: ForkOptions,
    output: Path | None,
    in_place: bool,
    markers: bool,
    resolver: str | None,
    as_json: bool,
) -> int:
    """Rewrite patches that were made for the release --base, so that they fit the release -C.

    PATCH is a patch file, a quilt series or a patch set. Each goes on top of those before it. What fits is kept,
    what the new release has is dropped, moved code is followed, and the rest goes to NAME.rej with its cause.
    The new release is not changed.
    """
    from backport.flows.series.refresh.report import Request
    from backport.flows.series.refresh.run import refresh

    if not fork.base:
        raise click.UsageError("Give --base, the release that the patches were made for.")
    if in_place == (output is not None):
        raise click.UsageError("Give either --output DIR or --in-place.")
    request = Request(names=names, output=str(output) if output else None, markers=markers, resolver=resolver)
    return show(refresh(fork.open(), request, progress), as_json)


def show(refreshed: Refreshed, as_json: bool) -> int:
    """Prints the answer, and returns the exit code."""
    from msgspec.structs import asdict

    from backport.render.refresh import print_refreshed

    with after_writing():
        if as_json:
            print_json(results=[], **asdict(refreshed))
        else:
            print_refreshed(refreshed)
    return refreshed.exit_code
