"""backport conform"""

from __future__ import annotations

import json
import shlex
from typing import TYPE_CHECKING, Any

import click

from backport.cli import options
from backport.cli.common import (
    adapter_option,
    json_option,
    print_json,
    progress,
)
from backport.cli.options import ForkOptions, RunOptions
from backport.errors import InputError

if TYPE_CHECKING:
    from backport.flows.conform.operations import Comparison


@click.command("conform")
@click.argument("operations", metavar="[OPERATION]...", nargs=-1)
@options.fork_options(adapter_option)
@click.option("--seed", type=int, default=0, show_default=True, help="Seeds the generated cases.")
@click.option(
    "--cases", type=click.IntRange(0), default=10, show_default=True, metavar="N", help="Generated cases for each."
)
@click.option("--case", metavar="JSON", help="Run only this case of one operation, as a difference prints it.")
@options.run_options()
@json_option
def command(
    operations: tuple[str, ...],
    fork: ForkOptions,
    seed: int,
    cases: int,
    case: str | None,
    running: RunOptions,
    as_json: bool,
) -> int:
    """Run the fork's own kernels against the references, on fixed and generated batches. It writes nothing.

    Each operation agrees, differs, is absent, or could not run. A difference comes with the smallest failing input
    and a command that repeats it. Exits 1 if one differs, and otherwise 4 if one could not run or none was compared.
    """
    import msgspec

    from backport.flows.conform.operations import compare
    from backport.render.conform import print_conformance

    only = _read_case(case, operations)
    workspace = fork.open()
    adapter, proving = workspace.adapter, workspace.with_settings(running.for_proofs())
    progress(f"adapter {adapter.name}: {adapter.reason}")
    report = compare(adapter, workspace.tree, proving, operations, seed=seed, generated=cases, case=only)
    for row in report.results:
        row.reproduce = _command_that_repeats(row, fork, running) if row.case else None
    if as_json:
        print_json(adapter=adapter.name, seed=seed, **msgspec.structs.asdict(report))
    else:
        print_conformance(report)
    return report.exit_code()


def _read_case(text: str | None, operations: tuple[str, ...]) -> dict[str, Any] | None:
    if text is None:
        return None
    hint = "Copy the command that `backport conform` printed for the difference."
    if len(operations) != 1:
        raise InputError("--case needs exactly one OPERATION", hint=hint)
    try:
        case = json.loads(text)
    except ValueError as error:
        raise InputError(f"--case is not JSON: {error}", hint=hint) from None
    if not isinstance(case, dict):
        raise InputError("--case must be a JSON object", hint=hint)
    return case


def _command_that_repeats(row: Comparison, fork: ForkOptions, running: RunOptions) -> str:
    words = ["backport", "conform", row.operation, "-C", str(fork.target), *(["--env"] if running.env else [])]
    device = None if running.device == "cpu" else running.device
    for option, value in (("--adapter", fork.adapter), ("--python", running.python), ("--device", device)):
        words += [option, value] if value else []
    return shlex.join([*words, "--case", json.dumps(row.case, separators=(",", ":"))])
