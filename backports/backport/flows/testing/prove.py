"""Proves a fix that the fork has already, however it came there. It writes a record, and no code."""

from __future__ import annotations

from collections.abc import Sequence

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import InputError
from backport.flows import pending, planning, trial
from backport.flows.committed import as_committed
from backport.flows.landing import Landing
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.model.change import Change
from backport.model.fix import Fix
from backport.model.roles import is_in_test_suite
from backport.model.selection import select
from backport.model.tree import Overlay
from backport.model.values import replace
from backport.plan.carry import take_out
from backport.prove.options import ProveOptions
from backport.result import Result
from backport.write.transaction import preflight


def prove(workspace: Workspace, names: Sequence[str], options: ApplyOptions, proving: ProveOptions) -> list[Result]:
    """Only a proof is recorded."""
    trial.check_device(proving)
    workspace.policy = replace(workspace.policy, rejects_bad_proof=False)
    with lock_and_recover(workspace, proving.progress, dry_run=options.dry_run):
        pending.refuse_if_waiting(workspace)
        fixes = workspace.fixes(names)
        if not fixes:
            raise InputError("there is no fix to prove on this tree", hint="Name one, with --from REPO for a commit.")
        trial.check_own_test(options, fixes)
        if not options.dry_run and not workspace.records_folder:
            preflight(workspace.target, [], options.commit)
        assessed = [_prove_one(workspace, fix, options, proving) for fix in fixes]
        results = [result_of(assessment, with_diff=False) for assessment in assessed]
        proven = [number for number, result in enumerate(results) if result.proof == "proven"]
        if options.dry_run or not proven:
            return results
        landing = Landing(workspace, options)
        for number in proven:
            landing.add_verified(assessed[number])
        labels = ", ".join(results[number].fix for number in proven)
        written = dict(zip(proven, landing.write_as_one(f"Record the proof of {labels}"), strict=True))
        return [written.get(number, result) for number, result in enumerate(results)]


def _prove_one(workspace: Workspace, fix: Fix, options: ApplyOptions, proving: ProveOptions) -> Assessment:
    assessment = planning.assess_with_history(workspace, fix, workspace.tree)
    if not assessment.decision.is_present:
        return assessment.untested("the fix is not in the fork")
    for changes in _ways_it_was_written(workspace, assessment):
        code = select(changes, lambda file: not is_in_test_suite(file.path))[0]
        undone = take_out(code, workspace.tree)
        if undone.files and not undone.conflicts:
            with_fix = {path: workspace.tree.read(path) for path in undone.files}
            touched = {*with_fix, *(file.path for change in changes for file in change.files)}
            without = Overlay(as_committed(workspace.target, workspace.tree, keep=touched), undone.files)
            plan = replace(assessment.plan, tree=without, files=with_fix)
            proof = trial.red_and_green(workspace, plan, options, workspace.with_settings(proving))
            return trial.noting_unsaved_work(workspace, assessment.with_proof(proof))
    why = "later edits overlap it" if assessment.plan.changes else "no record says how it came into the fork"
    return assessment.untested(f"the fix cannot be taken out for the red run: {why}")


def _ways_it_was_written(workspace: Workspace, assessment: Assessment) -> list[Sequence[Change]]:
    """By its record, and as upstream's changes in the fork's terms."""
    record = workspace.carried.record_of(assessment.fix)
    return [*([workspace.carried.changes_of(record)] if record else []), assessment.plan.changes]
