"""Adds the fork's own faulty copies of the functions that a fix repairs, and on request repairs them too."""

from __future__ import annotations

from collections.abc import Sequence

from backport.decide.assessment import Assessment
from backport.flows.workspace import Workspace
from backport.model.change import Change
from backport.model.outcome import Merged
from backport.model.tree import Tree
from backport.model.values import replace
from backport.plan.build import with_merge
from backport.result import FaultyCopy


def with_faulty_copies(workspace: Workspace, assessment: Assessment) -> Assessment:
    """Names the copies that still have the fix's old lines. After a sync, only those that its record knows."""
    plan, evidence = assessment.plan, assessment.evidence
    if not _can_have_copies(assessment) or evidence.faulty_copies:
        return assessment
    if plan.fix.in_fork_terms or evidence.descent:
        copies = _still_faulty(evidence.record.faulty_copies if evidence.record else (), plan.changes, plan.after)
    else:
        from backport.plan.copies import find_faulty_copies

        copies = find_faulty_copies(plan.changes, plan.after, _upstream_today(workspace, assessment))
    return assessment.with_evidence(replace(evidence, faulty_copies=copies))


def with_copies_fixed(workspace: Workspace, assessment: Assessment) -> Assessment:
    """Carries the fix into the copies, also where the fork has it everywhere else."""
    if not _can_have_copies(assessment) or assessment.evidence.descent:
        return assessment
    from backport.plan.copies import fix_faulty_copies

    plan = assessment.plan
    in_copies, copies = fix_faulty_copies(plan.changes, plan.after, _upstream_today(workspace, assessment))
    if not in_copies.files and not in_copies.conflicts:
        return assessment
    merged = Merged({**plan.files, **in_copies.files}, {}, in_copies.conflicts, [*plan.found.hunks, *in_copies.hunks])
    plan = with_merge(replace(plan, found=replace(plan.found, has_fix=False, newer_version=None)), merged)
    evidence = replace(assessment.evidence, merge=plan.found, record=None, history=None, faulty_copies=copies)
    return Assessment(plan, evidence, assessment.policy)


def _can_have_copies(assessment: Assessment) -> bool:
    return bool(assessment.plan.changes) and (assessment.can_write or assessment.decision.is_present)


def _upstream_today(workspace: Workspace, assessment: Assessment) -> Tree | None:
    """It tells the fork's own copies from siblings that upstream wrote after the fix."""
    if not workspace.has_upstream:
        return None
    from backport.read.trees import GitTree

    tip = workspace.syncs(assessment.plan.adapter).tip
    return GitTree(workspace.upstream, tip) if tip else None


def _still_faulty(recorded: Sequence[FaultyCopy], changes: Sequence[Change], tree: Tree) -> list[FaultyCopy]:
    """Of the copies that a record names. A record has no tree of upstream's to tell new ones from upstream's own."""
    named = {(copy.path, copy.definition) for copy in recorded}
    if not named:
        return []
    from backport.patch.diffs import format_diff
    from backport.patch.patchfile import read_patch
    from backport.plan.copies import find_faulty_copies

    # The record's whole files are the fork's, copies and all, and would pass for upstream's.
    as_hunks = [one for change in changes for one in read_patch(format_diff(change.files), "the record")]
    return [copy for copy in find_faulty_copies(as_hunks, tree) if (copy.path, copy.definition) in named]
