"""Takes a fix out of a fork again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.decide.status import describe_reinstall
from backport.errors import InputError
from backport.flows import pending
from backport.flows.landing import Landing
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.series.upgrades import new_release_has_fix
from backport.flows.workspace import Workspace
from backport.model.change import Change
from backport.model.evidence import Reinstall
from backport.model.fix import Fix
from backport.plan.build import with_merge
from backport.plan.carry import take_out
from backport.plan.model import Plan
from backport.result import Result
from backport.write.transaction import preflight


def revert(workspace: Workspace, name: str, options: ApplyOptions, progress: Callable[[str], None]) -> Result:
    with lock_and_recover(workspace, progress, dry_run=options.dry_run):
        pending.refuse_if_waiting(workspace)
        fix, changes, reinstall = _what_was_written(workspace, name)
        plan = with_merge(Plan(fix, workspace.tree, workspace.adapter_for(fix)), take_out(changes, workspace.tree))
        assessment = Assessment.of(plan, workspace.policy).untested("a revert runs no test")
        if plan.conflicts:
            assessment = assessment.with_remark("later edits overlap the fix")
        elif reinstall:
            assessment = assessment.with_remark(f"{describe_reinstall(reinstall)}, so those files are left alone")
        elif not plan.files:
            assessment = assessment.with_remark("the code had lost the fix already, so only the record is new")
        if options.dry_run or not assessment.can_write:
            return result_of(assessment)
        preflight(workspace.target, plan.files, options.commit)
        landing = Landing(workspace, options)
        landing.add_reverted(assessment)
        return landing.write()[0]


def _what_was_written(workspace: Workspace, name: str) -> tuple[Fix, Sequence[Change], Reinstall | None]:
    """By the fix's record. Without one, a diff that the fork has can be reversed as it is."""
    if record := workspace.record_named(name):
        fix, reinstall = workspace.carried.as_fix(record), workspace.carried.reinstall_since(record)
        if reinstall and new_release_has_fix(workspace, workspace.assess(fix)):
            message = f"{describe_reinstall(reinstall)}, and has {fix.label} of its own, so it is not taken out"
            raise InputError(message, hint="End its record with `backport retire`.")
        return fix, workspace.carried.changes_in_place(record), reinstall
    fix = workspace.fix(name, Path())
    if workspace.carried.record_of(fix):
        raise InputError(f"{fix.label} is retired, so its lines are upstream's now", hint="Use `git revert` for those.")
    found = workspace.assess(fix)
    if not found.decision.is_present:
        raise InputError(f"the fork does not carry {fix.label}", hint="`backport audit` lists what it carries.")
    if not found.plan.changes:
        hint = "If its record is kept elsewhere, pass --records DIR."
        raise InputError(f"no record says how {fix.label} came into the fork, so it cannot be reversed", hint=hint)
    return fix, found.plan.changes, None
