"""A comparison of a model's output across a fix, for a terminal."""

from __future__ import annotations

import click

from backport.formats.record import Parity
from backport.render.escape import one_line
from backport.render.report import wording
from backport.result import Result

_COLOURS = {"identical": "green", "differs": "yellow", "not-established": "red"}


def print_parity(result: Result, parity: Parity) -> None:
    verdict = click.style(f"parity {parity.verdict.replace('-', ' ')}", fg=_COLOURS[parity.verdict], bold=True)
    click.echo(f"{click.style(one_line(result.fix), bold=True)}  {verdict}: {one_line(parity.reason)}")
    for pair in parity.comparisons:
        click.echo(f"  {pair.left} / {pair.right}")
        click.echo(f"    exact matches                {wording.matches(pair)}")
        click.echo(f"    differing log-probabilities  {wording.logprobs(pair)}")
        click.echo(f"    first differing token        {one_line(wording.first_difference(pair))}")
    click.echo(f"  record {result.record}{f', commit {result.commit[:12]}' if result.commit else ''}")
