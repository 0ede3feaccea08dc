"""backport conform"""

from __future__ import annotations

import json
import shlex
from typing import TYPE_CHECKING, Any

import click

from backport.cli import options
from backport.cli.common import (
    adapter_option,
    device_option,
    json_option,
    plain,
    print_json,
    python_option,
    target_option,
)
from backport.errors import InputError

if TYPE_CHECKING:
    from backport.flows.conform.operations import Comparison, Conformance

_COLOURS = {"agrees": "green", "differs": "red", "absent": None, "could-not-run": "yellow"}


@click.command("conform")
@click.argument("operations", metavar="[OPERATION]...", nargs=-1)
@target_option
@adapter_option
@json_option
@click.option("--seed", type=int, default=0, show_default=True, help="Seeds the generated cases.")
@click.option(
    "--cases", type=click.IntRange(0), default=10, show_default=True, metavar="N", help="Generated cases for each."
)
@click.option("--case", metavar="JSON", help="Run only this case of one operation, as a difference prints it.")
@python_option
@device_option
@options.timeout_option
def command(**given: Any) -> int:
    """Run the fork's own kernels against the references, on fixed and generated batches. It writes nothing.

    Each operation agrees, differs, is absent, or could not run. A difference comes with the smallest failing input
    and a command that repeats it. Exits 1 if one differs, and otherwise 4 if one could not run or none was compared.
    """
    import msgspec

    from backport.flows.conform.operations import compare

    case = _read_case(given["case"], given["operations"])
    workspace, proving = options.workspace_from(given), options.proving_from({**given, "sanitize": False})
    adapter = workspace.adapter
    proving.progress(f"adapter {adapter.name}: {adapter.reason}")
    report = compare(
        adapter, workspace.tree, proving, given["operations"], seed=given["seed"], generated=given["cases"], case=case
    )
    for row in report.results:
        row.reproduce = _reproduce(row, given) if row.case else None
    if given["as_json"]:
        print_json(adapter=adapter.name, seed=given["seed"], **msgspec.structs.asdict(report))
    else:
        _print(report)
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


def _reproduce(row: Comparison, given: dict[str, Any]) -> str:
    words = ["backport", "conform", row.operation, "-C", str(given["target"])]
    for name, default in (("adapter", None), ("python", None), ("device", "cpu")):
        words += [f"--{name}", given[name]] if given[name] != default else []
    return shlex.join([*words, "--case", json.dumps(row.case, separators=(",", ":"))])


def _print(report: Conformance) -> None:
    width = max(len(row.operation) for row in report.results)
    for row in report.results:
        verdict = click.style(row.verdict.replace("-", " ").ljust(13), fg=_COLOURS[row.verdict], bold=True)
        detail = row.message if row.verdict == "absent" else f"{row.agreeing} of {row.cases} cases agree"
        click.echo(f"{row.operation.ljust(width)}  {verdict}  {plain(detail)}")
    for row in (row for row in report.results if row.case):
        click.echo(f"\n{click.style(row.operation, bold=True)}: {plain(row.message)}")
        click.echo(plain(f"  input      {json.dumps(row.case)}\n  reproduce  {row.reproduce}"))
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    click.secho(
        plain(f"\nRan on {report.device} ({versions}). --json lists what was loaded and substituted."), dim=True
    )
    for limit in report.not_tested:
        click.secho(plain(f"Not tested: {limit}."), dim=True)
