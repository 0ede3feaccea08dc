"""Plans fixes in order, with what upstream's history has to say."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.tree import File, Overlay, Tree
from backport.plan import Plan
from backport.result import FileDigests

SETTLED = ("present", "not-affected")


def explained(workspace: Workspace, fix: Fix, tree: Tree) -> Plan:
    plan = workspace.plan(fix, tree)
    if not workspace.has_upstream:
        return plan
    from backport.history.followups import follow_ups

    if not plan.can_write and not fix.in_fork_terms:
        from backport.history.explain import explain

        plan = replace(plan, result=explain(plan, workspace.upstream, workspace.target))
    if plan.result.status == "not-affected":
        return replace(plan, files={}, conflicts=[], regions={})
    return plan.saying(follow_ups=follow_ups(fix, workspace.upstream))


def as_it_stands(workspace: Workspace, plan: Plan) -> Plan:
    """For a run that writes nothing: a fix that only earlier, unwritten fixes would bring is not in the fork."""
    if plan.result.status not in SETTLED or not (isinstance(plan.tree, Overlay) and plan.tree.files):
        return plan
    if explained(workspace, plan.fix, workspace.tree).result.status in SETTLED:
        return plan
    reason = "the fork lacks it, and the fixes before it settle that"
    return replace(plan, result=structs.replace(plan.result, status="applies", proof="unverified", reason=reason))


def patch_of(plan: Plan) -> bytes:
    from backport.patch.diffs import changes_between, format_diff

    return format_diff(changes_between(plan.tree, plan.files))


def described(plan: Plan) -> Plan:
    """With the diff and the digests of what would be written."""
    if not plan.files or plan.conflicts:
        return plan
    files = [
        FileDigests(path=path, before=_digest(plan.tree.read(path)), after=_digest(file))
        for path, file in sorted(plan.files.items())
    ]
    return plan.saying(files=files, diff=patch_of(plan).decode(errors="replace"))


def _digest(file: File | None) -> str | None:
    return file.sha256 if file else None
