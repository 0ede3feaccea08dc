"""An audit, for a terminal."""

from __future__ import annotations

from collections import Counter

import click

from backport.model.selection import worth_naming
from backport.provenance.findings import Audit, CarriedFix
from backport.provenance.origin import credit
from backport.render.escape import one_line
from backport.render.report.wording import count

_COLOURS = {
    "present": "green",
    "not-affected": "green",
    "retired": "blue",
    "removed": "red",
    "unclear": "yellow",
    "uninstalled": "blue",
}
_SIGNATURES = {
    "verified": "signature verified",
    "unchecked": "signed, signer not checked",
    "untrusted": "signed by an untrusted key",
    "invalid": "signature invalid",
    "unsigned": "unsigned",
}


def print_audit(outcome: Audit) -> None:
    for fix in outcome.results:
        _print_fix(fix)
    for note in outcome.notes:
        click.echo(f"{click.style('note', fg='cyan')}: {one_line(note)}")
    hinted = set()
    for finding in outcome.findings:
        subject = finding.fix if finding.kind.endswith(("-fix", "-patch-set")) else finding.record
        click.echo(f"{click.style(finding.kind, fg='red', bold=True)}: {one_line(f'{subject}: {finding.message}')}")
        if finding.hint and finding.hint not in hinted:
            hinted.add(finding.hint)
            click.echo(f"  {click.style('hint', fg='cyan')}: {finding.hint}")

    states = Counter(_SIGNATURES[record.signature] for record in outcome.records)
    detail = f" ({'; '.join(f'{state}: {number}' for state, number in states.items())})" if states else ""
    verdict = click.style(count(len(outcome.findings), "finding"), fg="red" if outcome.findings else "green", bold=True)
    click.echo(f"{count(len(outcome.results), 'fix')}, {count(len(outcome.records), 'record')}{detail}, {verdict}")


def _print_fix(fix: CarriedFix) -> None:
    status = click.style(fix.status, fg=_COLOURS[fix.status], bold=True)
    flags = (
        "partial" if fix.partial else None,
        "needs review" if fix.needs_review else None,
        "forced" if fix.forced else None,
    )
    rows = {
        "origin": credit(fix.origin),
        "code": fix.reason,
        "applied": ", ".join(filter(None, (fix.method, fix.proof, *flags))),
        "left out": ", ".join(worth_naming(fix.left_out)),
        "copies": "; ".join(f"{copy.definition} in {copy.path} still has the old lines" for copy in fix.faulty_copies),
        "reworked": "; ".join(f"{commit[:12]} {title}" for commit, title in fix.reworked_by.items()),
        "retired": fix.retired_by,
        "record": f"{fix.record}, {_SIGNATURES[fix.signature]}",
    }
    click.echo(f"{click.style(one_line(fix.fix), bold=True)}  {status}  {one_line(fix.title)}")
    for name, value in rows.items():
        if value:
            click.echo(f"  {name:8} {one_line(value)}")
    click.echo()
