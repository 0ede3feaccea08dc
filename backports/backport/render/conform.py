"""What `conform` and `adapter check` found, for a terminal."""

from __future__ import annotations

import json
from collections.abc import Sequence

import click

from backport.flows.conform.conventions import Checked
from backport.flows.conform.operations import Conformance
from backport.render.escape import visible

_COLOURS = {"agrees": "green", "differs": "red", "absent": None, "could-not-run": "yellow"}
_CONVENTION_COLOURS = {"holds": "green", "absent": None, "untested": "yellow", "could-not-run": "yellow"}


def print_conformance(report: Conformance) -> None:
    width = max(len(row.operation) for row in report.results)
    for row in report.results:
        verdict = click.style(row.verdict.replace("-", " ").ljust(13), fg=_COLOURS[row.verdict], bold=True)
        detail = row.message if row.verdict == "absent" else f"{row.agreeing} of {row.cases} cases agree"
        click.echo(f"{row.operation.ljust(width)}  {verdict}  {visible(detail)}")
    for row in (row for row in report.results if row.case):
        click.echo(f"\n{click.style(row.operation, bold=True)}: {visible(row.message)}")
        click.echo(visible(f"  input      {json.dumps(row.case)}\n  reproduce  {row.reproduce}"))
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    click.secho(
        visible(f"\nRan on {report.device} ({versions}). --json lists what was loaded and substituted."), dim=True
    )
    for limit in report.not_tested:
        click.secho(visible(f"Not tested: {limit}."), dim=True)


def print_conventions(rows: Sequence[Checked]) -> None:
    if not rows:
        click.echo("It declares no conventions.")
    for row in rows:
        verdict = click.style(
            row.verdict.replace("could-not-", "could not "), fg=_CONVENTION_COLOURS.get(row.verdict, "red")
        )
        values = (
            f"{word} {value}" for word, value in (("declared", row.declared), ("observed", row.observed)) if value
        )
        click.echo(
            f"{visible(row.convention)}: {', '.join([verdict, *map(visible, values)])}\n  {visible(row.message)}"
        )
