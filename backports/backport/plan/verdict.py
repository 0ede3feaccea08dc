"""Decides a fix's status on a tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.outcome import Carried, Conflict, Merged
from backport.model.selection import Selection
from backport.model.tree import Overlay, Tree
from backport.patterns.model import Undecidable
from backport.patterns.probes import holds
from backport.plan.model import Plan, PlanOptions
from backport.plan.ports import use_ports
from backport.plan.problems import conflict_problems, missing
from backport.result import AdapterChoice, HunkResult, Method, Result

_METHODS: tuple[Method, ...] = ("exact", "adapted", "resolved")


def plan_fix(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions = PlanOptions()) -> Plan:  # noqa: B008
    choice = AdapterChoice(name=adapter.name, reason=adapter.reason)
    plan = Plan(fix, tree, adapter, Result(fix=fix.label, status="conflict", title=fix.spec.title, adapter=choice))
    if fix.spec.engine and fix.spec.engine not in adapter.lineage:
        message = f"the fix is for {fix.spec.engine}, and the target is not recognised as that"
        hint = f"Check -C. If this is such a fork, name its adapter: --adapter {fix.spec.engine}."
        return stopped(plan, Merged(conflicts=[Conflict("", f"{message}. {hint}", kind="other-engine")]))
    try:
        return _decide(plan, options)
    except Undecidable as error:
        return stopped(plan, Merged(conflicts=[Conflict("", str(error))]))


def _merge(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions) -> Carried:
    if not fix.spec.edits:
        from backport.plan.carry import carry

        return carry(fix, tree, adapter, options)
    from backport.patterns.edits import apply_edits

    edited = apply_edits(fix.spec.edits, tree, adapter)
    for path in edited.files:
        if not Selection(options.include, options.exclude).takes(path):
            edited.conflicts.append(Conflict(path, "is left out, and structural edits are all or nothing", "left-out"))
    return edited


def _decide(plan: Plan, options: PlanOptions) -> Plan:
    fix, tree, adapter = plan.fix, plan.tree, plan.adapter
    merged = _merge(fix, tree, adapter, options)
    plan = replace(plan, changes=tuple(merged.changes)).saying(left_out=merged.left_out)
    others = sorted(options.versions, key=lambda other: -other.spec.version)
    if not merged.has_fix:
        for other in (other for other in others if other.spec.version > fix.spec.version):
            if _merge(other, tree, adapter, options).has_fix:
                return plan.saying(status="present", reason=f"the fork has the newer {other.label}")
    older = [other for other in others if other.spec.version < fix.spec.version]
    merged, upgrades = _upgrade(plan, merged, older, options)
    if merged.has_fix:
        return plan.saying(status="present", reason="the fork's code has the fix")

    if not upgrades and not merged.found_code:
        for evidence in fix.spec.not_affected:
            if holds(evidence.when, tree, adapter.root):
                return plan.saying(status="not-affected", reason=evidence.reason)
    if lacking := [entry for entry in fix.spec.prerequisites if not holds(entry.when, tree, adapter.root)]:
        return plan.saying(status="needs-prerequisite", problems=[missing(entry) for entry in lacking])

    use_ports(fix.ports, merged, tree)
    if not merged.files and not merged.conflicts:
        message = "none of the edits is meant for this tree, and there is no evidence that it is not affected"
        merged.conflicts.append(Conflict("", message, kind="missing-code"))
    plan = plan.saying(upgrades=upgrades)
    return stopped(plan, merged) if merged.conflicts else settled(plan, merged, options.force)


def _upgrade(plan: Plan, merged: Carried, older: Sequence[Fix], options: PlanOptions) -> tuple[Carried, str | None]:
    """An older diff is taken out first, so that what the newer version dropped goes too."""
    for other in older:
        if merged.has_fix and other.spec.edits:
            continue
        found = _merge(other, plan.tree, plan.adapter, options)
        if not found.has_fix:
            continue
        if found.changes:
            from backport.plan.carry import differing, take_out

            undone = take_out(found.changes, plan.tree)
            redone = _merge(plan.fix, Overlay(plan.tree, undone.files), plan.adapter, options)
            if not undone.conflicts and not redone.conflicts and redone.files:
                redone.files = differing(undone.files | redone.files, plan.tree)
                if redone.files:
                    return redone, other.label
        return merged, None if merged.has_fix else other.label
    return merged, None


def stopped(plan: Plan, merged: Merged) -> Plan:
    plan = plan.saying(status="conflict", problems=conflict_problems(merged), hunks=merged.hunks)
    return replace(plan, files=merged.files, conflicts=merged.conflicts, regions=merged.regions)


def settled(plan: Plan, merged: Merged, force: bool) -> Plan:
    """A merge without conflicts, whoever made it, goes through the static checks."""
    from backport.check.result import check_result

    problems = check_result(plan.tree, merged.files, plan.adapter, plan.changes)
    status = "broken" if problems and not force else "outdated" if plan.result.upgrades else "applies"
    method = _method(merged.hunks)
    plan = plan.saying(
        status=status,
        method=method,
        hunks=merged.hunks,
        problems=problems,
        forced=bool(problems) and force,
        needs_review=method == "resolved",
    )
    return replace(plan, files=merged.files, conflicts=[], regions={})


def _method(hunks: Sequence[HunkResult]) -> Method:
    return max((hunk.method for hunk in hunks), key=_METHODS.index, default="exact")
