"""Says where a fork stands with each fix. It reads, and runs nothing."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from backport.decide.results import is_settled, result_of
from backport.flows import copies, planning
from backport.flows.workspace import Workspace
from backport.result import Result
from backport.write.journal import interrupted


class Standing(Struct, frozen=True):
    """`interrupted` describes a write that did not finish, and `pending` names a fix that waits for `continue`."""

    results: list[Result]
    interrupted: str | None
    pending: str | None

    @property
    def needs_nothing(self) -> bool:
        return bool(self.results) and all(map(is_settled, self.results)) and not (self.interrupted or self.pending)


def status(workspace: Workspace, names: Sequence[str]) -> Standing:
    """A series is planned in order, each fix on top of those before it. Other fixes are each planned alone."""
    in_order = bool(names or workspace.config.series)
    tree, results = workspace.tree, []
    for fix in workspace.fixes(names):
        assessment = copies.with_faulty_copies(workspace, planning.assess_with_history(workspace, fix, tree))
        tree = assessment.plan.after if assessment.can_write and in_order else tree
        assessment = planning.with_absorption(workspace, planning.without_unwritten_fixes(workspace, assessment))
        results.append(result_of(assessment.untested("`status` runs no test")))
    return Standing(results, interrupted(workspace.target), _waiting_fix(workspace))


def _waiting_fix(workspace: Workspace) -> str | None:
    if not workspace.target.state.is_dir():
        return None
    from backport.flows import pending

    if marked := pending.load(workspace):
        return marked.fix.label
    queue = pending.load_queue(workspace.target)
    return queue.fixes[0].label if queue else None
