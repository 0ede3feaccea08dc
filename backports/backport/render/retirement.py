"""What `retire` did, for a terminal."""

from __future__ import annotations

import click

from backport.flows.series.retire import Retirement
from backport.render.escape import one_line
from backport.render.report.wording import count
from backport.result import Result


def print_retirement(outcome: Retirement, *, dry_run: bool) -> None:
    verb = "would retire" if dry_run else "retired"
    for result in outcome.retired:
        details = [f"upstream's {result.absorbed_by[:12]} is in the fork"] if result.absorbed_by else [result.reason]
        details += [f"reworked by {commit[:12]} {title}" for commit, title in result.reworked_by.items()]
        _print_fix(verb, "green", result, details)
    for result in outcome.kept:
        why = result.reason or result.problems[0].message
        _print_fix("kept".ljust(len(verb)), "yellow", result, [f"{result.status}: {why}"])
    commit = next((result.commit for result in outcome.retired if result.commit), None)
    closing = f"{count(len(outcome.retired), 'fix')} {'can be ' * dry_run}retired, {len(outcome.kept)} kept."
    click.echo(f"\n{closing}{f' The records are in commit {commit[:12]}.' if commit else ''}")


def _print_fix(word: str, colour: str, result: Result, details: list[str]) -> None:
    click.echo(f"{click.style(word, fg=colour, bold=True)}  {one_line(result.fix)}  {one_line(result.title)}")
    for detail in details:
        click.secho(f"{' ' * len(word)}  {one_line(detail)}", dim=True)
