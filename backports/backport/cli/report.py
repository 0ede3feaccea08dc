"""`backport report`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backport.cli.common import (
    FOLDER,
    adapter_option,
    config_option,
    json_option,
    patches_option,
    print_json,
    progress,
    python_option,
    target_option,
)
from backport.errors import Exit, InputError

if TYPE_CHECKING:
    from backport.flows.report.entries import Entry
    from backport.flows.workspace import Workspace


@click.command("report")
@click.argument("kind", metavar="FORMAT", type=click.Choice(["pr", "html", "cyclonedx", "openvex"]))
@click.argument("names", metavar="[FIX]...", nargs=-1)
@target_option
@python_option
@config_option
@click.option("--since", metavar="REV", help="Only the fixes whose records this revision lacks, such as a PR's base.")
@click.option("--records", type=FOLDER, help="Also read the records kept in this folder.")
@click.option(
    "--matrix",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For html: show this output of `backport matrix` instead of one fork.",
)
@click.option("--product", metavar="PURL", help="For cyclonedx and openvex: the package URL of the fork.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the report to this file.")
@patches_option
@adapter_option
@json_option
def command(
    kind: str,
    names: tuple[str, ...],
    target: Path,
    python: str | None,
    config: Path | None,
    since: str | None,
    records: Path | None,
    matrix: Path | None,
    product: str | None,
    output: Path | None,
    patches: tuple[Path, ...],
    adapter: str | None,
    as_json: bool,
) -> int:
    """Write a report from a fork's records. FORMAT is one of:

    \b
    pr         a description for `gh pr create --body-file`
    html       one self-contained page with the grid of fixes and forks
    cyclonedx  a CycloneDX 1.6 BOM with the fixes as pedigree patches
    openvex    an OpenVEX document for the fixes that name an advisory
    """
    from backport.flows.workspace import open_workspace

    if matrix and (kind != "html" or names or since):
        raise InputError("--matrix goes with `report html` alone", hint="Leave out FIX and --since: the page filters.")
    if product and kind not in ("cyclonedx", "openvex"):
        raise InputError("--product goes with `report cyclonedx` and `report openvex`")

    document: str | dict[str, Any]
    if matrix:
        from backport.render.report.matrix import matrix_page

        document = matrix_page(matrix, records, patches)
    else:
        workspace = open_workspace(
            target, adapter=adapter, patches=patches, records=records, config=config, python=python
        )
        document = _of_fork(kind, workspace, names, since, product)

    text = document if isinstance(document, str) else json.dumps(document, indent=2) + "\n"
    if output:
        _save(output, text)
    if as_json:
        print_json(results=[], report=kind, output=output and str(output), document=None if output else document)
    elif not output:
        click.echo(text.encode(), nl=False)
    return Exit.OK


def _of_fork(
    kind: str, workspace: Workspace, names: tuple[str, ...], since: str | None, purl: str | None
) -> str | dict[str, Any]:
    from backport.flows.audit import audit
    from backport.flows.committed import as_committed
    from backport.flows.report.entries import added_since, gather, select
    from backport.flows.report.product import identify, parse_product

    # A BOM or a VEX document names a commit, and outlives whatever is not committed.
    is_about_a_commit = kind in ("cyclonedx", "openvex")
    outcome = audit(workspace, tree=as_committed(workspace.target, workspace.tree) if is_about_a_commit else None)
    alerts = [f"Audit: {one.record}: {one.message}." for one in outcome.findings if not one.kind.endswith("-fix")]
    for finding in outcome.findings:
        progress(f"warning: the audit has a finding: {finding.fix or finding.record}: {finding.message}")
    entries = gather(workspace, outcome)
    entries = select(entries, names) if names else entries
    entries = added_since(entries, workspace, since) if since else entries
    if kind == "pr":
        return _description(entries, everything=bool(names or since))

    packages = {file.path.partition("/")[0] for entry in entries for file in entry.record.facts.result.files}
    product = parse_product(purl) if purl else identify(workspace.target, packages)
    if kind == "html":
        from backport.render.report.grid import cells_of_fork
        from backport.render.report.html import render

        return render(f"Backports in {product.name}", cells_of_fork(product.name, entries), alerts)

    from backport.render.report.supply_chain import cyclonedx, openvex

    return (cyclonedx if kind == "cyclonedx" else openvex)(entries, product)


def _description(entries: list[Entry], everything: bool) -> str:
    """Unless they were asked for, fixes that were reverted or only verified are left out."""
    from backport.render.report.pr import describe

    chosen = entries if everything else [entry for entry in entries if entry.audited] or entries
    if not chosen:
        hint = "Apply a fix first. If its record is kept outside the fork, pass --records."
        raise InputError("there is no record to describe", hint=hint)
    return describe(chosen)


def _save(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"the report cannot be written: {error.strerror}", where=str(path)) from None
    progress(f"wrote {path}")
