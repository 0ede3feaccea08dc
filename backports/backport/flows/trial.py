"""Runs a fix's tests and the fork's own checks, and adds their outcomes to the evidence. Nothing is written."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence

from backport.decide.assessment import Assessment
from backport.decide.grade import stands_against_the_fix, unverified, with_further_test
from backport.decide.results import NO_TEST
from backport.errors import BackportError, InputError
from backport.flows.committed import as_committed, uncommitted_paths
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.plan.model import Plan
from backport.prove.options import ProveOptions
from backport.prove.shared import Shared
from backport.result import OwnTest, Proof


def check_device(proving: ProveOptions) -> None:
    """Refuses an interpreter or a device that is not there, before any work is done."""
    if proving.device != "cpu" or proving.sanitize or proving.python:
        from backport.prove.devices import require_device

        require_device(proving)


def check_own_test(options: ApplyOptions, fixes: Sequence[Fix]) -> None:
    """Refuses a `--test` that cannot be meant, before any work is done."""
    if options.tests and len(fixes) != 1:
        raise InputError(
            f"--test is for one fix, and there are {len(fixes)}", hint="Give each fix a command of its own."
        )
    if (options.tests or options.test_writer) and not options.verify:
        raise InputError("--no-verify runs no test", hint="Leave it out, or leave out --test and --test-writer.")


def warm_up_for(workspace: Workspace, fix: Fix, proving: ProveOptions) -> None:
    """Lets torch be imported for a fix's regression while the fix is planned. The proof reports any fault."""
    if fix.spec.regression is None or fix.spec.regression.kind != "harness" or proving.device != "cpu":
        return
    from backport.prove.harnessed import warm_up

    with contextlib.suppress(BackportError):
        proving = workspace.with_settings(proving)
        if not proving.env:
            warm_up(workspace.adapter_for(fix), proving)


def run_tests(workspace: Workspace, assessment: Assessment, options: ApplyOptions, proving: ProveOptions) -> Assessment:
    """Red and green for a fix that can be written, and green for one that is present.

    If the run commits, the proof is of that commit, and the user's uncommitted work stays out of it.
    """
    plan, proving = assessment.plan, workspace.with_settings(proving)
    if assessment.decision.is_present:
        return noting_unsaved_work(workspace, assessment.with_proof(_green(workspace, plan, options, proving)))
    if not assessment.can_write:
        return assessment
    if not (plan.fix.spec.regression or options.test_writer or _own_test(workspace, plan, options)):
        return assessment.with_proof(unverified(NO_TEST))
    tested = replace(plan, tree=_tree_to_test(workspace, assessment, options.commit))
    assessment = assessment.with_proof(red_and_green(workspace, tested, options, proving))
    return assessment if options.commit else noting_unsaved_work(workspace, assessment, plan.files)


def red_and_green(workspace: Workspace, plan: Plan, options: ApplyOptions, proving: ProveOptions) -> Proof:
    """By the fix's own tests, then by the user's, and if there is still no proof, by one from the test writer."""
    from backport.decide import proofs

    fix, adapter = plan.fix, plan.adapter
    proof = (
        proofs.prove_fix(fix, adapter, plan.tree, plan.files, proving) if fix.spec.regression else unverified(NO_TEST)
    )
    if not stands_against_the_fix(proof) and (test := _own_test(workspace, plan, options)):
        proof = with_further_test(proof, proofs.prove_by_own_test(test, fix, adapter, plan.tree, plan.files, proving))
    if options.test_writer and proof.verdict == "unverified" and not stands_against_the_fix(proof):
        from backport.flows.testing.writer import proof_by_writer

        proof = with_further_test(proof, proof_by_writer(plan, options.test_writer, proving))
    return proof


def _green(workspace: Workspace, plan: Plan, options: ApplyOptions, proving: ProveOptions) -> Proof:
    fix, test = plan.fix, _own_test(workspace, plan, options)
    if fix.spec.regression is None and test is None:
        return unverified(NO_TEST)
    from backport.decide import proofs

    proof = proofs.confirm_fix(fix, plan.adapter, plan.tree, proving)
    if test and not stands_against_the_fix(proof):
        return with_further_test(proof, proofs.prove_by_own_test(test, fix, plan.adapter, plan.tree, None, proving))
    return proof


def _own_test(workspace: Workspace, plan: Plan, options: ApplyOptions) -> OwnTest | None:
    """The one given with `--test`, or else the latest that a record of this fix keeps."""
    records = (record for record in reversed(workspace.records()) if record.facts.fix.digest == plan.fix.digest)
    kept = next(filter(None, (record.facts.result.evidence.own_test for record in records)), None)
    if not options.tests and not kept:
        return None
    from backport.prove.own_tests import as_the_fork_has_it, read_own_test

    if kept and not options.tests:
        return as_the_fork_has_it(kept, plan.tree)
    return read_own_test(list(options.tests), workspace.target.folder)


def observe_if_unverified(
    workspace: Workspace, assessment: Assessment, options: ApplyOptions, proving: ProveOptions
) -> Assessment:
    """Adds what can be seen of a fix that would be written without a proof."""
    plan, proof = assessment.plan, assessment.evidence.proof
    if not assessment.can_write or proof is None or proof.verdict != "unverified":
        return assessment
    from backport.decide.proofs import observe_fix

    before = _tree_to_test(workspace, assessment, options.commit, proving.shared)
    proving = workspace.with_settings(proving)
    return assessment.with_proof(observe_fix(proof, plan.fix, plan.adapter, before, plan.files, proving))


def noting_unsaved_work(workspace: Workspace, assessment: Assessment, besides: Collection[str] = ()) -> Assessment:
    """Says so if the tests loaded uncommitted files, since the proof is then not of the last commit."""
    proof = assessment.evidence.proof
    if proof is None or proof.green is None:
        return assessment
    unsaved = sorted(proof.green.loaded.keys() & set(uncommitted_paths(workspace.target)).difference(besides))
    note = f"the committed versions of {', '.join(unsaved)}, because the tests ran your uncommitted edits"
    return with_untested(assessment, note) if unsaved else assessment


def with_untested(assessment: Assessment, what: str) -> Assessment:
    proof = assessment.evidence.proof
    assert proof, "a proof, or the reason why there is none, comes first"
    return assessment.with_proof(replace(proof, not_tested=[*proof.not_tested, what]))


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


def _tree_to_test(workspace: Workspace, assessment: Assessment, commits: bool, shared: Shared | None = None) -> Tree:
    plan = assessment.plan
    return as_committed(workspace.target, plan.tree, plan.files, shared) if commits else plan.tree
