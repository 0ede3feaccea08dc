"""backport apply"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import device_option, python_option


@click.command("apply")
@options.fixes_argument
@options.workspace_options
@options.from_option
@options.repository_option
@options.selection_options
@click.option("--onto", metavar="REV", help="Start from this commit and leave the work tree alone.")
@click.option("--branch", metavar="NAME", help="The new branch for --onto.")
@options.writing_options
@click.option("--no-verify", is_flag=True, help="Run neither the regression nor the fork's checks.")
@click.option("--require-proof", is_flag=True, help="Refuse a fix that is not proven.")
@click.option("--strict", is_flag=True, help="Refuse a resolved conflict that is not proven.")
@click.option("--with-test", is_flag=True, help="Also leave the regression test in the fork.")
@click.option("--with-prerequisites", is_flag=True, help="First carry the upstream commits that the fix needs.")
@click.option(
    "--max-prerequisites", type=click.IntRange(1), default=5, show_default=True, metavar="N", help="At most so many."
)
@click.option("--markers", is_flag=True, help="On a conflict, write markers and wait for `continue`.")
@click.option("--resolver", metavar="COMMAND", help="Hand each conflicted file to this program.")
@python_option
@device_option
@options.sanitize_option
@options.timeout_option
def command(**given: Any) -> int:
    """Carry fixes into a fork, prove them, and record it. Either all are written or none.

    FIX is a patch set (NAME or NAME@VERSION), a patch file, - for standard input, or, with --from, a commit, a range
    or a pull request (pr/123). Without one, the series in backport.yaml is applied.
    """
    from backport.flows.apply import apply
    from backport.flows.options import ApplyOptions
    from backport.flows.trial import exit_code
    from backport.render.results import print_results

    if given["onto"] and not given["branch"] and not given["dry_run"]:
        raise click.UsageError("--onto needs --branch NAME, or --dry-run.")
    wanted = ApplyOptions(
        dry_run=given["dry_run"],
        commit=not given["no_commit"],
        verify=not given["no_verify"],
        require_proof=given["require_proof"],
        strict=given["strict"],
        prerequisites=given["max_prerequisites"] if given["with_prerequisites"] else 0,
        with_test=given["with_test"],
        markers=given["markers"],
        resolver=given["resolver"],
        signoff=given["signoff"],
        key=given["key"],
        command=options.command_line(),
    )
    workspace = options.workspace_from(given)
    results = apply(workspace, given["fixes"], wanted, options.proving_from(given))
    code = exit_code(results)
    closing = _closing(given, code, [result.status for result in results], workspace.has_upstream)
    print_results(results, given["as_json"], closing=closing)
    return code


def _closing(given: dict[str, Any], code: int, statuses: list[str], has_upstream: bool) -> str:
    if given["dry_run"]:
        return "This was a dry run: nothing was written."
    if not code or given["markers"]:
        return ""
    ways = []
    if {"conflict", "needs-prerequisite", "broken"}.intersection(statuses) and not given["with_prerequisites"]:
        ways.append("--with-prerequisites" if has_upstream else "--from REPO to look for the cause")
    if "conflict" in statuses and not given["onto"]:
        ways.append("--markers to resolve it by hand")
    return "Nothing was written." + (f" Try {', or '.join(ways)}." if ways else "")
