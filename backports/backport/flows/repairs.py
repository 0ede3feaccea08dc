"""`--with-follow-ups`: upstream's later repairs of a fix, as fixes to carry after it."""

from __future__ import annotations

from collections.abc import Sequence

from backport.decide.assessment import Assessment
from backport.flows.workspace import Workspace
from backport.model.fix import Fix


def with_repairs(workspace: Workspace, planned: Sequence[Assessment], waiting: Sequence[Fix]) -> list[Fix]:
    """The fixes that wait, with the repairs of the last planned one. A revert or a mere mention is no repair."""
    last = planned[-1]
    known = {change.commit for fix in (*(one.fix for one in planned), *waiting) for change in fix.changes}
    new = {later.commit for later in last.evidence.follow_ups if later.kind == "repairs"} - known
    if not new or last.decision.status == "not-affected":
        return list(waiting)
    queue = list(waiting)
    for commit in sorted(new):
        queue.insert(_place_of(workspace, commit, queue), workspace.upstream_commit(commit))
    return queue


def _place_of(workspace: Workspace, commit: str, queue: Sequence[Fix]) -> int:
    """Right after the last waiting fix that upstream made before the commit, as it may build on that one."""
    earlier = (
        place
        for place, fix in enumerate(queue, 1)
        if fix.source == "commit"
        and (theirs := fix.changes[-1].commit)
        and not workspace.upstream.attempt("merge-base", "--is-ancestor", theirs, commit).code
    )
    return max(earlier, default=0)
