"""Runs a fix's regression and the fork's own checks, and adds their outcomes to the evidence. Nothing is written."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from backport.decide.assessment import Assessment
from backport.decide.results import NO_TEST
from backport.flows.committed import as_committed, uncommitted_paths
from backport.flows.workspace import Workspace
from backport.model.tree import Overlay, Tree
from backport.prove.options import ProveOptions


def check_device(proving: ProveOptions) -> None:
    """Refuses an interpreter or a device that is not there, before any work is done."""
    if proving.device != "cpu" or proving.sanitize or proving.python:
        from backport.prove.devices import require_device

        require_device(proving)


def run_regression(workspace: Workspace, assessment: Assessment, proving: ProveOptions, *, commits: bool) -> Assessment:
    """Red and green for a fix that can be written, and green for one that is present.

    If the run `commits`, the proof is of that commit, and the user's uncommitted work stays out of it.
    """
    plan = assessment.plan
    if not assessment.can_write and not assessment.decision.is_present:
        return assessment
    if plan.fix.spec.regression is None:
        return assessment.untested(NO_TEST)
    from backport.decide.proofs import confirm_fix, prove_fix

    proving = workspace.with_settings(proving)
    if assessment.can_write:
        before = _tree_to_test(workspace, assessment, commits)
        proof = prove_fix(plan.fix, plan.adapter, before, plan.files, proving)
    else:
        proof = confirm_fix(plan.fix, plan.adapter, plan.tree, proving)
    assessment = assessment.with_proof(proof)
    if proof.green and not (commits and plan.files):
        unsaved = sorted(proof.green.loaded.keys() & uncommitted_paths(workspace.target) - plan.files.keys())
        if unsaved:
            return with_untested(assessment, f"the last commit: the tests ran uncommitted work in {', '.join(unsaved)}")
    return assessment


def with_untested(assessment: Assessment, what: str) -> Assessment:
    proof = assessment.evidence.proof
    assert proof, "a proof, or the reason why there is none, comes first"
    return assessment.with_proof(structs.replace(proof, not_tested=[*proof.not_tested, what]))


def run_forks_checks(
    workspace: Workspace, assessment: Assessment, proving: ProveOptions, *, commits: bool
) -> Assessment:
    if not workspace.config.checks:
        return assessment
    from backport.prove.checks import run_checks

    proving.progress(f"{assessment.fix.label}: running the fork's checks")
    files = assessment.plan.files
    after = Overlay(_tree_to_test(workspace, assessment, commits), files)
    checks = run_checks(workspace.config.checks, workspace.target, after, sorted(files))
    return assessment.with_evidence(replace(assessment.evidence, checks=checks))


def _tree_to_test(workspace: Workspace, assessment: Assessment, commits: bool) -> Tree:
    plan = assessment.plan
    return as_committed(workspace.target, plan.tree, keep=plan.files) if commits else plan.tree
