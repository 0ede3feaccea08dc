"""Says where a fork stands with each fix. It reads, and runs nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from backport.flows.planning import as_it_stands, described, explained
from backport.flows.trial import unproved
from backport.flows.workspace import Workspace
from backport.plan import Plan
from backport.result import Result
from backport.write.journal import interrupted


@dataclass(frozen=True)
class Standing:
    """`interrupted` describes a write that did not finish, and `pending` names a fix that waits for `continue`."""

    results: list[Result]
    interrupted: str | None
    pending: str | None


def status(workspace: Workspace, names: Sequence[str]) -> Standing:
    """A series is planned in order, each fix on top of those before it. Other fixes are each planned alone."""
    in_order = bool(names or workspace.config.series)
    tree, results = workspace.tree, []
    for fix in workspace.fixes(names):
        plan = explained(workspace, fix, tree)
        tree = plan.after if plan.can_write and in_order else tree
        plan = _absorbed(workspace, as_it_stands(workspace, described(plan)))
        results.append(unproved(plan, "`status` runs no test").result)
    return Standing(results, interrupted(workspace.target), _pending(workspace))


def _absorbed(workspace: Workspace, plan: Plan) -> Plan:
    if not workspace.has_upstream or plan.result.status not in ("present", "outdated"):
        return plan
    from backport.flows.series.absorbed import absorbed_by

    return plan.saying(absorbed_by=absorbed_by(plan.fix, workspace.upstream, workspace.target, plan.adapter))


def _pending(workspace: Workspace) -> str | None:
    if not workspace.target.state.is_dir():
        return None
    from backport.flows import pending

    waiting = pending.load(workspace)
    return waiting.fix.label if waiting else None
