"""Assesses a fix with all that can be known without running it: code, records, upstream's history and copies."""

from __future__ import annotations

from backport.decide import gather
from backport.decide.assessment import Assessment
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.result import Problem


def assess_with_history(workspace: Workspace, fix: Fix, tree: Tree) -> Assessment:
    """Where upstream is at hand, it adds the causes of a stop and the fix's follow-ups."""
    assessment = workspace.assess(fix, tree)
    record = workspace.carried.record_of(fix)
    if record or workspace.has_upstream:
        from backport.flows.series.synced import with_descent

        assessment = with_descent(workspace, assessment, record)
    if not workspace.has_upstream:
        return assessment
    from backport.history.followups import follow_ups
    from backport.history.reader import Reader

    if gather.needs_history(assessment):
        from backport.history.explain import past_of

        past = past_of(assessment.plan, Reader(workspace.upstream), workspace.target)
        assessment = gather.with_history(assessment, past)
    reader = Reader(workspace.upstream)
    assessment = assessment.with_evidence(replace(assessment.evidence, follow_ups=follow_ups(fix, reader)))
    if reader.ran_out:
        message = "the search for upstream's later repairs and reverts reached its limit, so some may be missing"
        assessment = assessment.with_obstacle(Problem(kind="search-limit", message=message))
    if not any(later.kind == "reverts" for later in assessment.evidence.follow_ups):
        return assessment
    from backport.flows.series.reverted import with_revert

    return with_revert(assessment, reader, workspace.syncs(assessment.plan.adapter).tip)


def with_absorption(workspace: Workspace, assessment: Assessment) -> Assessment:
    """Adds the commit as of which upstream has a fix that the fork has, and whether the fork has synced past it."""
    is_present = assessment.decision.is_present
    if not is_present and not assessment.evidence.merge.older_version:
        return assessment
    if workspace.has_upstream:
        from backport.flows.series.absorbed import absorbed_by

        commit = absorbed_by(assessment.fix, workspace.upstream, workspace.target)
        assessment = assessment.with_evidence(replace(assessment.evidence, absorbed_by=commit))
    record = workspace.carried.record_of(assessment.fix)
    if not is_present or record is None or record not in workspace.carried.standing:
        return assessment
    from backport.flows.series.synced import brought_in_by
    from backport.flows.series.upgrades import new_release_has_fix

    commit = brought_in_by(workspace, assessment, record)
    if commit:
        return assessment.with_evidence(replace(assessment.evidence, absorbed_by=commit, is_synced=True))
    return assessment.with_evidence(replace(assessment.evidence, is_synced=new_release_has_fix(workspace, assessment)))


def without_unwritten_fixes(workspace: Workspace, assessment: Assessment) -> Assessment:
    """For a run that writes nothing: a fix that only the run's earlier fixes would bring is not in the fork."""
    tree = assessment.plan.tree
    if not assessment.decision.is_settled or not (isinstance(tree, Overlay) and tree.files):
        return assessment
    if assess_with_history(workspace, assessment.fix, workspace.tree).decision.is_settled:
        return assessment
    return assessment.with_evidence(replace(assessment.evidence, rests_on_unwritten=True))
