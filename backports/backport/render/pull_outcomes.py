"""What became of pull requests, for a terminal."""

from __future__ import annotations

import click

from backport.flows.pr.values import Outcome
from backport.render.escape import visible

_COLOURS = {"opened": "green", "updated": "green", "not-needed": "green", "stopped": "red", "declined": "red"}


def print_outcome(outcome: Outcome, name: str) -> None:
    """`name` is what tells this outcome from the others of the run: its base, or its fix."""
    action = click.style(outcome.action, fg=_COLOURS.get(outcome.action, "yellow"), bold=True)
    draft = " (a draft)" if outcome.draft and outcome.title else ""
    click.echo(f"{click.style(visible(name), bold=True)}: {action} {visible(outcome.url or outcome.branch)}{draft}")
    for line in (outcome.reason or outcome.title, outcome.hint):
        if line:
            click.echo(f"  {visible(line)}")
