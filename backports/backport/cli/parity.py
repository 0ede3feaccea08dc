"""`backport parity`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from backport.cli.common import (
    adapter_option,
    json_option,
    patches_option,
    print_json,
    progress,
    records_option,
    target_option,
)
from backport.cli.options import sign_option
from backport.errors import Exit, InputError
from backport.render.escape import one_line

if TYPE_CHECKING:
    from backport.formats.record import Parity
    from backport.result import Result

_VERDICTS = {
    "identical": ("green", Exit.OK),
    "differs": ("yellow", Exit.STOPPED),
    "not-established": ("red", Exit.UNPROVEN),
}


@click.command("parity")
@click.argument("name", metavar="FIX")
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@target_option
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=0.0,
    metavar="X",
    help="Count log-probabilities this close as equal. Default: 0.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=3600.0,
    metavar="SECONDS",
    help="The limit for each run. Default: an hour.",
)
@click.option("--no-commit", is_flag=True, help="Write the record without committing it.")
@records_option
@sign_option
@patches_option
@adapter_option
@json_option
def command(
    name: str,
    words: tuple[str, ...],
    target: Path,
    tolerance: float,
    timeout: float,
    no_commit: bool,
    records: Path | None,
    key: str | None,
    patches: tuple[Path, ...],
    adapter: str | None,
    as_json: bool,
) -> int:
    """Compare a model's output across a fix, and record the result.

    COMMAND runs three times, each in a fresh copy of the fork: patched, patched again, and unpatched. It prints one
    JSON line per request, with "request", "tokens" and optionally "logprobs".

    Exits 0 if all runs agree, 1 if only the unpatched run differs, and 3 if parity is not established.
    """
    from msgspec.structs import asdict

    from backport.flows.parity.run import find_sides, keep, measure
    from backport.flows.workspace import open_workspace
    from backport.provenance.signing import load_signer
    from backport.write.transaction import preflight

    if not (math.isfinite(tolerance) and math.isfinite(timeout)):
        raise InputError("--tolerance and --timeout must be finite numbers")
    signer = load_signer(key) if key else None
    workspace = open_workspace(target, adapter=adapter, patches=patches, records=records)
    sides = find_sides(workspace, name)
    if not records:
        preflight(workspace.target, [], not no_commit and bool(workspace.target.git))
    parity = measure(sides, workspace.target.folder, words, timeout=timeout, tolerance=tolerance, progress=progress)
    typed = ["backport", "parity", name, *(["--tolerance", str(tolerance)] if tolerance else []), "--", *words]
    result = keep(workspace, sides, parity, commit=not no_commit, signer=signer, command=typed)
    if as_json:
        print_json(results=[{**asdict(result), "parity": parity}])
    else:
        _print(result, parity)
    return _VERDICTS[parity.verdict][1]


def _print(result: Result, parity: Parity) -> None:
    from backport.render.report import wording

    verdict = click.style(f"parity {parity.verdict.replace('-', ' ')}", fg=_VERDICTS[parity.verdict][0], bold=True)
    click.echo(f"{click.style(one_line(result.fix), bold=True)}  {verdict}: {one_line(parity.reason)}")
    for pair in parity.comparisons:
        click.echo(f"  {pair.left} / {pair.right}")
        click.echo(f"    exact matches                {wording.matches(pair)}")
        click.echo(f"    differing log-probabilities  {wording.logprobs(pair)}")
        click.echo(f"    first differing token        {one_line(wording.first_difference(pair))}")
    click.echo(f"  record {result.record}{f', commit {result.commit[:12]}' if result.commit else ''}")
