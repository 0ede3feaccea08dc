"""backport parity"""

from __future__ import annotations

import math

import click

from backport.cli import options
from backport.cli.common import (
    after_writing,
    json_option,
    print_json,
    progress,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit, InputError

_EXIT_CODES = {"identical": Exit.OK, "differs": Exit.STOPPED, "not-established": Exit.UNPROVEN}


@click.command("parity")
@click.argument("name", metavar="FIX")
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@options.fork_options(*options.WHERE_THINGS_ARE)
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
@options.sign_option
@json_option
def command(
    name: str,
    words: tuple[str, ...],
    fork: ForkOptions,
    tolerance: float,
    timeout: float,
    no_commit: bool,
    key: str | None,
    as_json: bool,
) -> int:
    """Compare a model's output across a fix, and record the result.

    COMMAND runs three times, each in a fresh copy of the fork: patched, patched again, and unpatched. It prints one
    JSON line per request, with "request", "tokens" and optionally "logprobs".

    Exits 0 if all runs agree, 1 if only the unpatched run differs, and 3 if parity is not established.
    """
    from msgspec.structs import asdict

    from backport.flows.options import ApplyOptions
    from backport.flows.parity.run import find_sides, keep, measure
    from backport.provenance.signing import load_signer
    from backport.render.parity import print_parity
    from backport.write.transaction import preflight

    if not (math.isfinite(tolerance) and math.isfinite(timeout)):
        raise InputError("--tolerance and --timeout must be finite numbers")
    if key:
        load_signer(key)
    workspace = fork.open()
    sides = find_sides(workspace, name)
    if not fork.records:
        preflight(workspace.target, [], not no_commit and bool(workspace.target.git))
    parity = measure(sides, workspace.target.folder, words, timeout=timeout, tolerance=tolerance, progress=progress)
    typed = ("backport", "parity", name, *(["--tolerance", str(tolerance)] if tolerance else []), "--", *words)
    result = keep(workspace, sides, parity, ApplyOptions(commit=not no_commit, key=key, command=typed))
    with after_writing():
        if as_json:
            print_json(results=[{**asdict(result), "parity": parity}])
        else:
            print_parity(result, parity)
    return _EXIT_CODES[parity.verdict]
