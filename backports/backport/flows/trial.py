"""Proves a plan, and rejects it where the proof falls short. Nothing is written."""

from __future__ import annotations

from collections.abc import Iterable

from backport.errors import Exit
from backport.flows.options import ApplyOptions
from backport.flows.planning import described
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.plan import Plan
from backport.prove.options import ProveOptions
from backport.result import Problem, Proof, Result

_GOOD = ("proven", "passes")
_REFUSALS = {
    "not-red": "the regression does not show the bug without the fix",
    "still-red": "the regression still fails with the fix",
    "error": "the regression could not run the fork's code",
}


def trial(workspace: Workspace, fix: Fix, options: ProveOptions) -> Result:
    """What a dry run of this one fix would say, without history and the fork's own checks."""
    return judged(proved(described(workspace.plan(fix)), options), ApplyOptions()).result


def proved(plan: Plan, options: ProveOptions) -> Plan:
    if not plan.can_write and plan.result.status != "present":
        return plan
    if plan.fix.spec.regression is None:
        return unproved(plan, "the fix comes with no test")
    from backport.prove.proof import confirm, prove

    if plan.can_write:
        return _with_proof(plan, prove(plan.fix, plan.adapter, plan.tree, plan.files, options))
    return _with_proof(plan, confirm(plan.fix, plan.adapter, plan.tree, options))


def unproved(plan: Plan, reason: str) -> Plan:
    return _with_proof(plan, Proof(verdict="unverified", reason=reason))


def _with_proof(plan: Plan, proof: Proof) -> Plan:
    needs_review = plan.result.needs_review and proof.verdict not in _GOOD
    return plan.saying(proof=proof.verdict, evidence=proof, needs_review=needs_review)


def judged(plan: Plan, options: ApplyOptions) -> Plan:
    result = plan.result
    if not plan.can_write and result.status != "present":
        return plan
    why = result.evidence.reason
    if result.proof in _REFUSALS:
        return rejected(plan, Problem(kind=result.proof, message=why or _REFUSALS[result.proof]))
    if options.require_proof and result.proof not in _GOOD:
        return rejected(plan, Problem(kind="unproven", message=f"--require-proof was given, and {why}"))
    if options.strict and result.needs_review and plan.can_write:
        message = f"--strict was given, a conflict was resolved, and there is no proof: {why}"
        return rejected(plan, Problem(kind="needs-review", message=message, hint="Review the diff, and drop --strict."))
    return plan


def rejected(plan: Plan, *problems: Problem) -> Plan:
    reason = "the code looks fixed, and that is not borne out" if plan.result.status == "present" else ""
    return plan.saying(status="rejected", reason=reason, problems=[*problems, *plan.result.problems])


def exit_code(results: Iterable[Result]) -> int:
    """The exit code of `apply`: the highest among its fixes."""
    return max(map(_exit_code, results), default=Exit.OK)


def _exit_code(result: Result) -> int:
    if result.status == "rejected":
        return Exit.FAULT if result.proof == "error" else Exit.UNPROVEN
    return Exit.STOPPED if result.status in ("conflict", "needs-prerequisite", "broken") else Exit.OK
