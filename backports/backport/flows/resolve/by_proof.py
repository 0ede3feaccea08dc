"""Lets a fix's test choose among the plausible results of a conflict."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backport.decide.assessment import Assessment
from backport.flows import trial
from backport.flows.resolve.candidates import candidates, is_about_place
from backport.flows.resolve.resolution import Resolution, with_resolution
from backport.model.outcome import Conflict
from backport.model.values import replace
from backport.plan.model import Plan
from backport.plan.ports import fork_side
from backport.result import Problem

if TYPE_CHECKING:
    from backport.flows.apply import ApplyRun

RULE = "chosen-by-proof"


def choose_by_proof(run: ApplyRun, stopped: Assessment) -> Assessment:
    """The one result that is proven while every other is shown to be wrong, or else the conflict as it was."""
    plan = stopped.plan
    unresolved = fork_side(plan.tree, plan.files, plan.regions)
    answers = [with_resolution(stopped, Resolution(files, unresolved, RULE)) for files in candidates(plan)]
    if not answers or any(one.evidence.merge.conflicts for one in answers):
        return stopped
    run.proving.progress(f"{plan.fix.label}: trying {len(answers)} results of the conflict")
    # A test that is written for one of the results would only confirm that result.
    options = replace(run.options, test_writer=None)
    proven = []
    for answer in (one for one in answers if not one.evidence.merge.check_failures):
        proof = trial.run_tests(run.workspace, answer, options, run.proving).evidence.proof
        assert proof, "a result that can be written gets a grade"
        if proof.verdict == "proven":
            proven.append(answer)
        elif proof.verdict != "still-red":  # A result that could not be judged is not ruled out.
            return _undecided(stopped, len(answers), f"the test cannot judge one of them: {proof.reason}")
        if len(proven) > 1:
            return _undecided(stopped, len(answers), "more than one passes the test")
    if not proven:
        return _undecided(stopped, len(answers), "each fails the test or the static checks")
    if not _shows_whole_fix(run.workspace.assess(plan.fix, proven[0].plan.after).plan, plan):
        return _undecided(stopped, len(answers), "one alone passes the test, but the whole fix cannot be seen in it")
    chosen = run.test(run.finished(proven[0]))
    if objection := _objection(chosen, stopped):
        return _undecided(stopped, len(answers), f"one alone passes the test, but {objection}")
    remark = f"of {len(answers)} plausible results of a conflict, this one alone passes the fix's test"
    for note in dict.fromkeys(map(_what_stays_unknown, plan.conflicts)):
        chosen = trial.with_untested(chosen, note)
    return chosen.with_remark(remark)


def _shows_whole_fix(again: Plan, first: Plan) -> bool:
    """`again` merges the fix into the result. Only a merge without conflicts looks for old lines that are left over.

    A hunk that fitted several places still fits the others.
    """
    ambiguous = {(one.base, one.upstream) for one in first.conflicts if is_about_place(one)}
    remaining = {(one.base, one.upstream) for one in again.conflicts}
    return again.found.has_fix or (bool(remaining) and remaining <= ambiguous and not again.files)


def _what_stays_unknown(conflict: Conflict) -> str:
    if is_about_place(conflict):
        return f"{conflict.path}: whether the other places that the hunk fits have the bug too"
    return f"{conflict.path}: whether the fork's own code at the conflict does its job in the order that the test chose"


def _objection(chosen: Assessment, stopped: Assessment) -> str | None:
    proof, decision = chosen.evidence.proof, chosen.decision
    if not chosen.can_write:
        return next((problem.message for problem in decision.problems), f"it is {decision.status}")
    if proof is None or proof.verdict != "proven":
        return "it was not proven a second time"
    if decision.needs_review:
        return "the test did not run all the lines that were resolved"
    return "it leaves out a part of the fix" if set(decision.left_out) != set(stopped.decision.left_out) else None


def _undecided(stopped: Assessment, count: int, why: str) -> Assessment:
    message = f"the conflict has {count} plausible results, and {why}"
    return stopped.with_obstacle(Problem(kind="undecided", message=message))
