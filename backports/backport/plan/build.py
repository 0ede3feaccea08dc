"""Builds the plan of one fix on one tree. It reports what it found, and gives no status."""

from __future__ import annotations

from collections.abc import Sequence

from backport.model.adapter import Adapter
from backport.model.evidence import MergeEvidence
from backport.model.fix import Fix
from backport.model.outcome import Carried, Conflict, Merged
from backport.model.selection import Selection
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.patterns.model import Undecidable
from backport.patterns.probes import holds
from backport.plan.model import Plan, PlanOptions
from backport.plan.ports import use_ports
from backport.plan.problems import conflict_problems, missing_prerequisite


def plan_fix(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions) -> Plan:
    plan = Plan(fix, tree, adapter)
    if fix.spec.engine and fix.spec.engine not in adapter.lineage:
        message = f"the fix is for {fix.spec.engine}, and the target is not recognised as that"
        hint = f"Check -C. If this is such a fork, name its adapter: --adapter {fix.spec.engine}."
        return with_merge(plan, Merged(conflicts=[Conflict("", f"{message}. {hint}", kind="other-engine")]))
    try:
        return _build(plan, options)
    except Undecidable as error:
        return with_merge(plan, Merged(conflicts=[Conflict("", str(error))]))


def with_merge(plan: Plan, merged: Merged) -> Plan:
    """The plan with this merge as its outcome. Whoever made it, one without conflicts gets the static checks."""
    if merged.conflicts:
        found = replace(plan.found, hunks=merged.hunks, conflicts=conflict_problems(merged), check_failures=())
    else:
        from backport.check.result import check_result

        failures = check_result(plan.tree, merged.files, plan.adapter, plan.changes)
        found = replace(plan.found, hunks=merged.hunks, conflicts=(), check_failures=failures)
    return replace(plan, found=found, files=merged.files, conflicts=merged.conflicts, regions=merged.regions)


def _build(plan: Plan, options: PlanOptions) -> Plan:
    fix, tree, adapter = plan.fix, plan.tree, plan.adapter
    merged = _merge(fix, tree, adapter, options)
    plan, found = replace(plan, changes=tuple(merged.changes)), MergeEvidence(left_out=merged.left_out)
    newest_first = sorted(options.versions, key=lambda other: -other.spec.version)
    for other in () if merged.has_fix else newest_first:
        if other.spec.version > fix.spec.version and _merge(other, tree, adapter, options).has_fix:
            return replace(plan, found=replace(found, newer_version=other.label))
    older = [other for other in newest_first if other.spec.version < fix.spec.version]
    merged, older_version = _upgrade(plan, merged, older, options)
    if merged.has_fix:
        return replace(plan, found=replace(found, has_fix=True))

    for claim in () if older_version or merged.found_code else fix.spec.not_affected:
        if holds(claim.when, tree, adapter.root):
            return replace(plan, found=replace(found, never_affected=claim.reason))
    if lacking := [entry for entry in fix.spec.prerequisites if not holds(entry.when, tree, adapter.root)]:
        return replace(plan, found=replace(found, missing_prerequisites=[*map(missing_prerequisite, lacking)]))

    use_ports(fix.ports, merged, tree)
    if not merged.files and not merged.conflicts:
        message = "none of the edits is meant for this tree, and there is no evidence that it is not affected"
        merged.conflicts.append(Conflict("", message, kind="missing-code"))
    return with_merge(replace(plan, found=replace(found, older_version=older_version)), merged)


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


def _upgrade(plan: Plan, merged: Carried, older: Sequence[Fix], options: PlanOptions) -> tuple[Carried, str | None]:
    """Returns the merge to use, and the older version that it upgrades, if the tree has one.

    An older diff is taken out first, so that what the newer version dropped goes too.
    """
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
