"""The gate for CI: each fix is in the fork, and its regression passes there."""

from __future__ import annotations

from collections.abc import Sequence

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import InputError
from backport.flows import copies, planning, trial
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.values import replace
from backport.prove.options import ProveOptions
from backport.result import Result


def verify(workspace: Workspace, names: Sequence[str], options: ApplyOptions, proving: ProveOptions) -> list[Result]:
    """Records are kept only in the workspace's folder for them, outside the fork."""
    trial.check_device(proving)
    workspace.policy = replace(workspace.policy, rejects_bad_proof=False)
    with lock_and_recover(workspace, proving.progress, dry_run=True):
        fixes = workspace.fixes(names)
    if not fixes:
        hint = "Name one, write a `series` in backport.yaml, or check -C and --adapter."
        raise InputError("there is no fix to verify on this tree", where=str(workspace.target.folder), hint=hint)
    trial.check_own_test(options, fixes)
    verified = [_verify_one(workspace, fix, options, proving) for fix in fixes]
    if workspace.records_folder is None:
        return [result_of(assessment, with_diff=False) for assessment in verified]

    from backport.flows.landing import Landing

    landing = Landing(workspace, options)
    for assessment in verified:
        landing.add_verified(assessment)
    return landing.write_outside()


def _verify_one(workspace: Workspace, fix: Fix, options: ApplyOptions, proving: ProveOptions) -> Assessment:
    assessment = planning.assess_with_history(workspace, fix, workspace.tree)
    if not assessment.decision.is_present:
        return assessment.untested("the fix is not in the fork")
    return trial.run_tests(workspace, copies.with_faulty_copies(workspace, assessment), options, proving)
