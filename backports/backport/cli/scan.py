"""backport scan"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    adapter_option,
    json_option,
    print_json,
    progress,
    records_option,
)
from backport.cli.options import ForkOptions, RunOptions
from backport.errors import Exit
from backport.model.values import replace

_STATUSES = ("applies", "needs-prerequisite", "conflict", "broken", "present", "not-affected", "declined", "reverted")


@click.command("scan")
@options.fork_options(options.from_option, *options.SELECTION, adapter_option, records_option)
@click.option("--since", metavar="DATE|REV", help="Start at this day or after this commit. Default: the fork point.")
@click.option("--to", "until", metavar="REV", help="End with this commit. Default: upstream's HEAD.")
@click.option("--subject", metavar="TEXT", multiple=True, help="Take the commits whose subject has this text.")
@click.option("--path", metavar="GLOB", multiple=True, help="Take the commits that touch these of upstream's paths.")
@click.option("--all", "everything", is_flag=True, help="Also list what needs no decision, such as what is present.")
@click.option("--status", "statuses", type=click.Choice(_STATUSES), multiple=True, help="List only these.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="List only the N most pressing, with what goes with them."
)
@click.option(
    "--format", "form", type=click.Choice(["table", "markdown", "json", "ids"]), default="table", help="The output."
)
@click.option("-j", "--workers", type=click.IntRange(1), metavar="N", help="Commits at a time. Default: one per core.")
@click.option("--no-cache", is_flag=True, help="Decide every commit anew.")
@click.option("--prove", is_flag=True, help="Also run the tests of each fix that would land.")
@click.option("--shard", metavar="I/N", help="Take only this part of the commits, for one of several CI jobs.")
@options.run_options()
@json_option
def command(
    fork: ForkOptions,
    since: str | None,
    until: str | None,
    subject: tuple[str, ...],
    path: tuple[str, ...],
    everything: bool,
    statuses: tuple[str, ...],
    top: int | None,
    form: str,
    workers: int | None,
    no_cache: bool,
    prove: bool,
    shard: str | None,
    running: RunOptions,
    as_json: bool,
) -> int:
    """Triage the upstream fixes that a fork lacks. It writes nothing into the fork.

    A fix is a commit whose subject says fix, bugfix or revert, unless --subject says otherwise. Each is planned alone.
    """
    from backport.flows.matrix.shards import Shard
    from backport.flows.scan.run import ScanOptions, scan
    from backport.render import scan as tables

    wanted = ScanOptions(
        since, until, subject, path, workers, not no_cache, None if shard is None else Shard.parse(shard)
    )
    workspace, proving = fork.open(), running.for_proofs()
    scanned = scan(workspace, wanted, progress)
    if prove:
        from backport.flows.scan.proofs import with_proofs

        scanned = replace(scanned, entries=with_proofs(workspace, scanned.entries, proving, use_cache=not no_cache))
    view = tables.View(everything, statuses, top)
    listed = {entry.upstream for _, entry in view.rows(scanned.entries)}
    if as_json or form == "json":
        fields = {name: getattr(scanned, name) for name in scanned.__struct_fields__ if name != "entries"}
        print_json(
            results=[one for one in scanned.entries if one.upstream in listed or not (statuses or top)], **fields
        )
    elif form == "ids":
        click.echo("".join(f"{one.upstream}\n" for one in scanned.entries if one.upstream in listed), nl=False)
    else:
        draw = tables.as_markdown if form == "markdown" else tables.terminal
        click.echo(draw(scanned, view))
    return Exit.OK
