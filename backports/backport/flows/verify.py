"""The gate for CI: each fix is in the fork, and its regression passes there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from backport.errors import Exit, InputError
from backport.flows.apply import check_device, turn
from backport.flows.options import ApplyOptions
from backport.flows.planning import explained
from backport.flows.trial import proved, unproved
from backport.flows.workspace import Workspace
from backport.prove.options import ProveOptions
from backport.result import Result


def verify(workspace: Workspace, names: Sequence[str], options: ApplyOptions, proving: ProveOptions) -> list[Result]:
    """Records are kept only in the workspace's folder for them, outside the fork."""
    check_device(proving)
    with turn(workspace, ApplyOptions(dry_run=True), proving):
        fixes = workspace.fixes(names)
    if not fixes:
        hint = "Name one, write a `series` in backport.yaml, or check -C and --adapter."
        raise InputError("there is no fix to verify on this tree", where=str(workspace.target.folder), hint=hint)
    plans = [explained(workspace, fix, workspace.tree) for fix in fixes]
    plans = [
        proved(plan, proving) if plan.result.status == "present" else unproved(plan, "the fix is not in the fork")
        for plan in plans
    ]
    if workspace.records_folder is None:
        return [plan.result for plan in plans]

    from backport.flows.landing import keep_evidence

    return keep_evidence(workspace, plans, options)


def exit_code(results: Iterable[Result]) -> int:
    return max(map(_exit_code, results), default=Exit.OK)


def _exit_code(result: Result) -> int:
    if result.status != "present":
        return Exit.OK if result.status == "not-affected" else Exit.STOPPED
    return {"passes": Exit.OK, "still-red": Exit.UNPROVEN}.get(result.proof, Exit.FAULT)
