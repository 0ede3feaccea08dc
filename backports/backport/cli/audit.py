"""`backport audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from backport.cli.common import FOLDER, adapter_option, json_option, patches_option, print_json, target_option
from backport.errors import Exit
from backport.render.escape import one_line

if TYPE_CHECKING:
    from backport.provenance.findings import Audit, CarriedFix

_COLOURS = {"present": "green", "not-affected": "green", "removed": "red", "unclear": "yellow"}
_SIGNATURES = {
    "verified": "signature verified",
    "unchecked": "signed, signer not checked",
    "untrusted": "signed by an untrusted key",
    "invalid": "signature invalid",
    "unsigned": "unsigned",
}


@click.command("audit")
@target_option
@click.option(
    "--key",
    "key_files",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="PUBLIC_KEY",
    help="Trust the keys in this file. Every record must then be signed by a trusted key.",
)
@click.option("--require-signed", is_flag=True, help="Make an unsigned record a finding.")
@click.option("--records", type=FOLDER, help="Also read the records kept in this folder.")
@patches_option
@adapter_option
@json_option
def command(
    target: Path,
    key_files: tuple[Path, ...],
    require_signed: bool,
    records: Path | None,
    patches: tuple[Path, ...],
    adapter: str | None,
    as_json: bool,
) -> int:
    """List the fixes that a fork carries, and check their records and that each is still in the code.

    Works offline, writes nothing, and runs no code from the fork or a patch set. Exits 1 on a finding.
    """
    from msgspec.structs import asdict

    from backport.flows.audit import audit
    from backport.flows.workspace import open_workspace
    from backport.provenance.signing import load_public_keys

    keys = [key for path in key_files for key in load_public_keys(path)]
    outcome = audit(open_workspace(target, adapter=adapter, patches=patches, records=records), keys, require_signed)
    if as_json:
        print_json(**asdict(outcome))
    else:
        _print(outcome)
    return Exit.STOPPED if outcome.findings else Exit.OK


def _print(outcome: Audit) -> None:
    from collections import Counter

    from backport.render.report.wording import count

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
    from backport.provenance.origin import credit

    status = click.style(fix.status, fg=_COLOURS[fix.status], bold=True)
    flags = ("needs review" if fix.needs_review else None, "forced" if fix.forced else None)
    rows = {
        "origin": credit(fix.origin),
        "code": fix.reason,
        "applied": ", ".join(filter(None, (fix.method, fix.proof, *flags))),
        "record": f"{fix.record}, {_SIGNATURES[fix.signature]}",
    }
    click.echo(f"{click.style(one_line(fix.fix), bold=True)}  {status}  {one_line(fix.title)}")
    for name, value in rows.items():
        if value:
            click.echo(f"  {name:8} {one_line(value)}")
    click.echo()
