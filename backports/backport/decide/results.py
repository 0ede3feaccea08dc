"""The only module that makes a `Result`, and the one that turns results into exit codes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from backport.decide.grade import unverified
from backport.errors import Exit
from backport.result import AdapterChoice, FileDigests, Result

if TYPE_CHECKING:
    from backport.decide.assessment import Assessment
    from backport.decide.status import Decision
    from backport.model.tree import File
    from backport.provenance.findings import Presence

NO_TEST = "the fix comes with no test"


def result_of(assessment: Assessment, *, with_diff: bool = True) -> Result:
    """The answer for a fix of which nothing was written."""
    return _result(assessment, assessment.decision, with_diff)


def written_result(assessment: Assessment, *, is_revert: bool = False) -> Result:
    """The answer for a fix whose files are written, less its commit and its record."""
    return _result(assessment, assessment.decision.once_written(is_revert=is_revert), with_diff=True)


def _result(assessment: Assessment, decision: Decision, with_diff: bool) -> Result:
    plan, evidence = assessment.plan, assessment.evidence
    proof = (
        evidence.proof if evidence.proof and not evidence.rests_on_unwritten else unverified("no regression was run")
    )
    changed = sorted(plan.files.items()) if with_diff and decision.method else []
    is_affected = decision.status != "not-affected"
    return Result(
        fix=plan.fix.label,
        title=plan.fix.spec.title,
        adapter=AdapterChoice(name=plan.adapter.name, reason=plan.adapter.reason),
        status=decision.status,
        method=decision.method,
        reason=decision.reason,
        problems=list(decision.problems),
        hunks=list(decision.hunks),
        needs_review=decision.needs_review,
        forced=decision.forced,
        left_out=list(decision.left_out),
        partial=decision.is_partial,
        upgrades=None if decision.is_settled else evidence.merge.older_version,
        proof=proof.verdict,
        evidence=proof,
        checks=list(evidence.checks),
        follow_ups=list(evidence.follow_ups) if is_affected else [],
        faulty_copies=list(evidence.faulty_copies) if is_affected else [],
        absorbed_by=evidence.absorbed_by,
        reworked_by=dict(evidence.descent.reworked_by) if evidence.descent and decision.is_present else {},
        retirable=evidence.is_synced,
        resolver=evidence.resolver,
        files=[FileDigests(path=p, before=_digest(plan.tree.read(p)), after=_digest(file)) for p, file in changed],
        diff=plan.patch.decode(errors="replace") if changed else "",
    )


def _digest(file: File | None) -> str | None:
    return file.sha256 if file else None


def audit_word(assessment: Assessment) -> Presence:
    """The same decision, in the words of `audit`. A retired fix is upstream's to rework, and not the fork's to undo."""
    decision, record = assessment.decision, assessment.evidence.record
    if record and record.is_uninstalled:
        return "uninstalled"
    if record and record.is_retired and (decision.is_settled or not record.shows_loss):
        return "retired"
    if decision.is_settled:
        return "present" if decision.is_present else "not-affected"
    return "removed" if decision.lacks_fix else "unclear"


def is_settled(result: Result) -> bool:
    """Whether the fork needs nothing for this fix."""
    return result.status in ("present", "not-affected")


def apply_exit_code(results: Iterable[Result], *, keep_going: bool = False) -> int:
    """The highest code among the fixes of a command that writes. A run that keeps going says only that some stopped."""
    highest = max((_apply_exit_code(result) for result in results), default=Exit.OK)
    return Exit.STOPPED if highest and keep_going else highest


def _apply_exit_code(result: Result) -> int:
    if result.status == "rejected":
        return Exit.FAULT if result.proof == "error" else Exit.UNPROVEN
    return Exit.STOPPED if result.status in ("conflict", "needs-prerequisite", "broken") else Exit.OK


def prove_exit_code(results: Iterable[Result]) -> int:
    codes = {_prove_exit_code(result) for result in results}
    return next((code for code in (Exit.STOPPED, Exit.UNPROVEN, Exit.FAULT) if code in codes), Exit.OK)


def _prove_exit_code(result: Result) -> int:
    if result.status != "present":
        return Exit.OK if result.status == "not-affected" else Exit.STOPPED
    return {"proven": Exit.OK, "error": Exit.FAULT}.get(result.proof, Exit.UNPROVEN)


def verify_exit_code(results: Iterable[Result], *, allow_untested: bool = False) -> int:
    """A fix that is red or missing comes before a test that could not run."""
    codes = {_verify_exit_code(result, allow_untested) for result in results}
    return next((code for code in (Exit.UNPROVEN, Exit.STOPPED, Exit.FAULT) if code in codes), Exit.OK)


def _verify_exit_code(result: Result, allow_untested: bool) -> int:
    if result.status != "present":
        return Exit.OK if result.status == "not-affected" else Exit.STOPPED
    if allow_untested and result.evidence.reason == NO_TEST:
        return Exit.OK
    return {"passes": Exit.OK, "still-red": Exit.UNPROVEN}.get(result.proof, Exit.FAULT)
