"""Takes a fix out of a fork again."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from backport.errors import InputError
from backport.flows import pending
from backport.flows.apply import turn
from backport.flows.landing import Landing
from backport.flows.options import ApplyOptions
from backport.flows.planning import described
from backport.flows.trial import unproved
from backport.flows.workspace import Workspace
from backport.plan import Plan
from backport.plan.carry import take_out
from backport.plan.verdict import settled, stopped
from backport.prove.options import ProveOptions
from backport.result import AdapterChoice, Result
from backport.write.transaction import preflight


def revert(workspace: Workspace, name: str, options: ApplyOptions, proving: ProveOptions) -> Result:
    with turn(workspace, options, proving):
        pending.refuse_if_waiting(workspace)
        plan = _carried(workspace, name)
        merged = take_out(plan.changes, plan.tree)
        if merged.conflicts:
            return stopped(plan, merged).saying(reason="later edits overlap the fix").result
        plan = described(settled(replace(plan, changes=()), merged, workspace.options.force))
        if not merged.files:
            plan = plan.saying(reason="the code had lost the fix already, so only the record is new")
        plan = unproved(plan, "a revert runs no test")
        if options.dry_run or not plan.can_write:
            return plan.result
        preflight(workspace.target, plan.files, options.commit)
        landing = Landing(workspace, options)
        landing.add(plan, "reverted")
        return landing.write()[0]


def _carried(workspace: Workspace, name: str) -> Plan:
    """What the record says was written. Without one, a diff that the fork has can be reversed as it is."""
    record = workspace.carried.find(name)
    if record is None:
        fix = workspace.fix(name, Path())
        record = workspace.carried.record_of(fix)
    if record:
        fix = workspace.carried.as_fix(record)
    adapter = workspace.adapter_for(fix)
    choice = AdapterChoice(name=adapter.name, reason=adapter.reason)
    plan = Plan(
        fix, workspace.tree, adapter, Result(fix=fix.label, status="conflict", title=fix.spec.title, adapter=choice)
    )
    if record:
        return replace(plan, changes=fix.changes)
    found = workspace.plan(fix)
    if found.result.status != "present":
        raise InputError(f"the fork does not carry {fix.label}", hint="`backport audit` lists what it carries.")
    if not found.changes:
        hint = "If its record is kept elsewhere, pass --records DIR."
        raise InputError(f"no record says how {fix.label} came into the fork, so it cannot be reversed", hint=hint)
    return replace(plan, changes=found.changes)
