"""backport bot"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from backport.cli import options
from backport.cli.common import adapter_option, after_writing, json_option, print_json, progress
from backport.cli.options import ForkOptions, RunOptions, WriteOptions
from backport.cli.pr import (
    RemoteOptions,
    print_outcomes_as_json,
    remote_options,
    separate_record_option,
    signoff_option,
)
from backport.errors import Exit

if TYPE_CHECKING:
    from backport.bot.handover import Handover
    from backport.bot.publish import Published


@click.command("bot")
@options.fork_options(options.from_option, options.repository_option, *options.SELECTION, adapter_option)
@remote_options
@click.option("--base", "branch_name", metavar="BRANCH", help="The branch to keep up. Default: the forge's.")
@click.option(
    "--limit", type=click.IntRange(0), default=5, show_default=True, metavar="N", help="Stop once so many are open."
)
@click.option(
    "--open", "which", type=click.Choice(["proven", "all"]), default="proven", show_default=True, help="Which to open."
)
@click.option(
    "--max-tries",
    type=click.IntRange(0),
    default=25,
    show_default=True,
    metavar="N",
    help="Test at most so many new fixes. The next run goes on from there.",
)
@click.option("--since", metavar="DATE|REV", help="Start at this day or after this commit. Default: the fork point.")
@click.option("--to", "until", metavar="REV", help="End with this commit. Default: upstream's HEAD.")
@click.option("--path", "paths", metavar="GLOB", multiple=True, help="Take the commits that touch these paths.")
@click.option(
    "--prepare",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Only scan and prove, and write the outcome here. It needs no right to write.",
)
@click.option(
    "--publish",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Only push and post what --prepare wrote. It runs none of the fork's code.",
)
@click.option("--dry-run", is_flag=True, help="Print the dashboard. Push and post nothing.")
@separate_record_option
@signoff_option
@options.sign_option
@options.run_options()
@json_option
def command(
    fork: ForkOptions,
    hosting: RemoteOptions,
    branch_name: str | None,
    limit: int,
    which: str,
    max_tries: int,
    since: str | None,
    until: str | None,
    paths: tuple[str, ...],
    prepare: Path | None,
    publish: Path | None,
    dry_run: bool,
    separate_record: bool,
    signoff: bool,
    key: str | None,
    running: RunOptions,
    as_json: bool,
) -> int:
    """Scan upstream, prove the most pressing fixes, and open their pull requests. It is one run, for a scheduled job.

    One issue lists what is open, waiting, stopped and retirable, and a box ticked there asks for a pull request.
    Closing one without a merge declines its fix.
    """
    from backport.bot import handover as handover_file
    from backport.bot.prepare import BotOptions, prepare_run
    from backport.bot.publish import publish_run
    from backport.flows.scan.run import ScanOptions

    if prepare and (publish or dry_run):
        raise click.UsageError("--prepare pushes and posts nothing. Give it without --publish and --dry-run.")
    workspace = fork.open()
    hosted = hosting.open(workspace, to_write=not (prepare or dry_run))
    base = branch_name or hosted.default_branch
    if publish:
        handover = handover_file.load(publish, hosted, base)
    else:
        scan = ScanOptions(since=since, until=until, paths=paths)
        settings = BotOptions(base, limit, only_proven=which == "proven", most_tried=max_tries, scan=scan)
        writing = WriteOptions(
            dry_run=False, no_commit=False, separate_record=separate_record, signoff=signoff, key=key
        )
        handover = prepare_run(hosted, workspace, settings, writing.for_flows(), running.for_proofs())
    if prepare:
        handover_file.save(handover, hosted.git, prepare)
        _print_prepared(handover, prepare, as_json)
        return Exit.OK  # The job that publishes reports any faults, after it has published the rest.
    published = publish_run(hosted, workspace, handover, limit, dry_run=dry_run)
    with after_writing():
        _print_published(published, dry_run, as_json)
    return Exit.FAULT if published.faults else Exit.OK


def _print_prepared(handover: Handover, path: Path, as_json: bool) -> None:
    from backport.render.escape import visible
    from backport.render.report.wording import count

    if as_json:
        results = [result for proposal in handover.proposals for result in proposal.results]
        print_json(results=results, prepared=str(path), fixes=handover.dashboard.rows, faults=handover.faults)
    else:
        click.echo(visible(f"Prepared {count(len(handover.proposals), 'pull request')}: backport bot --publish {path}"))


def _print_published(published: Published, dry_run: bool, as_json: bool) -> None:
    from backport.render.escape import visible
    from backport.render.pull_outcomes import print_outcome

    for fault in published.faults:
        progress(f"error: {fault}")
    if as_json:
        outcomes = list(published.outcomes.values())
        print_outcomes_as_json(
            outcomes, fixes=published.rows, dashboard=published.dashboard_url, faults=published.faults
        )
        return
    for fix, outcome in published.outcomes.items():
        print_outcome(outcome, fix)
    if dry_run:
        click.echo(f"\n{visible(published.dashboard)}\nThis was a dry run: nothing was pushed or posted.")
        return
    counts = Counter(row.section for row in published.rows)
    summary = ", ".join(f"{counts[section]:,} {section}" for section in ("open", "waiting", "stopped", "declined"))
    click.echo(visible(summary + (f": {published.dashboard_url}" if published.dashboard_url else "")))
