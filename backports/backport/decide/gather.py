"""Collects the evidence about a fix, cheapest first: the merge, the fix's record, and then upstream's history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backport.decide.assessment import Assessment
from backport.model.adapter import Adapter
from backport.model.evidence import FixEvidence, MergeEvidence, Policy
from backport.model.fix import Fix
from backport.model.tree import Tree
from backport.model.values import replace
from backport.plan.build import plan_fix
from backport.plan.model import Plan, PlanOptions

if TYPE_CHECKING:
    from backport.history.explain import Past
    from backport.provenance.carried import CarriedFixes
    from backport.provenance.store import Record


def assess(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions, policy: Policy) -> Assessment:
    """From the code alone."""
    return Assessment.of(plan_fix(fix, tree, adapter, options), policy)


def assess_recorded(
    fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions, policy: Policy, record: Record, carried: CarriedFixes
) -> Assessment:
    """From the code, and from what the fix's record says was written."""
    from backport.decide.recorded import look_for

    seen = look_for(record, carried, tree)
    if fix.in_fork_terms and seen.shows_fix:  # Such a fix is the record's own diff, so a merge would only repeat that.
        found = MergeEvidence(has_fix=True, left_out=seen.left_out)
        plan = Plan(fix, tree, adapter, found, changes=fix.changes)
    else:
        plan = plan_fix(fix, tree, adapter, options)
    if fix.spec.edits and seen.sighting == "undone" and plan.found.has_fix:
        # The edits know every shape of the fault and find none. So this code is another fixed form, and not the bug.
        seen = replace(seen, sighting="altered")
    if fix.spec.edits and seen.sighting == "amended" and plan.files:
        seen = replace(seen, sighting="intact")  # A later fix does not excuse faulty code that those edits can see.
    return Assessment(plan, FixEvidence(plan.found, record=seen), policy)


def needs_history(assessment: Assessment) -> bool:
    """Whether upstream's commits could explain a stop, or show that the fork never had the bug."""
    fix, record = assessment.fix, assessment.evidence.record
    is_carried = record is not None and record.shows_fix
    return bool(fix.changes) and not (
        fix.in_fork_terms or assessment.can_write or is_carried or assessment.evidence.descent
    )


def with_causes(assessment: Assessment, past: Past) -> Assessment:
    """Adds the upstream commits behind a stop."""
    from backport.history.explain import explain

    if not needs_history(assessment):
        return assessment
    return assessment.with_evidence(replace(assessment.evidence, history=explain(assessment.plan, past)))


def with_history(assessment: Assessment, past: Past) -> Assessment:
    """As `with_causes`. Where upstream's commits show how to get past the stop, the plan is made anew instead."""
    explained = with_causes(assessment, past)
    if explained is assessment or not explained.stops or past.ledger.reader.ran_out:
        return explained
    from backport.history.rewind.run import rewound_plan

    plan = rewound_plan(assessment.plan, past)
    return Assessment(plan, replace(assessment.evidence, merge=plan.found), assessment.policy) if plan else explained
