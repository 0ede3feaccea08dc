"""The only module that makes a proof grade. It runs nothing."""

from __future__ import annotations

from collections.abc import Sequence

from backport.decide import proof_notes
from backport.decide.coverage import changed_runs, describe_not_run, may_have_run_the_change
from backport.decide.findings import Finding, Kind, fails_again, find_all, lacked_only_without_fix
from backport.decide.proof_notes import cases, quote
from backport.model.attempt import Attempt, Observed, ProofEvidence
from backport.model.values import replace
from backport.result import Observation, Proof, Verdict

Grade = tuple[Verdict, str]
"""A grade and the reason for it."""

_NO_CHANGED_LINE = "the cases that fail without the fix run none of the changed lines"
_UNCLEAR = "a test of the fix fails with it, perhaps by no fault of the fork"
_CANNOT_RUN = "the fix's own tests cannot run here"


def unverified(reason: str) -> Proof:
    """The grade of a fix for which no test was run."""
    return Proof(verdict="unverified", reason=reason)


def stands_against_the_fix(proof: Proof) -> bool:
    """Whether a test has failed in a way that no further test can make up for."""
    return proof.verdict in ("not-red", "still-red", "error") or proof.reason.startswith(_UNCLEAR)


def with_further_test(first: Proof, further: Proof) -> Proof:
    """The grade of a fix whose own tests did not stand against it, once a further test has run too."""
    if further.verdict == "unverified" and first.verdict != "unverified" and not stands_against_the_fix(further):
        kept, other = replace(first, own_test=further.own_test), further
    else:
        kept, other = further, first
    is_worth_saying = other.verdict == "unverified" and (other.green or other.hint)
    return replace(kept, not_tested=[*kept.not_tested, *([other.reason] if is_worth_saying else [])])


def with_observations(proof: Proof, seen: Sequence[Observation], broken: Sequence[Observed]) -> Proof:
    """They never make a proof. A test of the fork's that the fix has `broken` counts against it."""
    proof = replace(proof, observations=list(seen))
    if not broken:
        return proof
    reason = f"a test of the fork's passes without the fix and fails with it; {_first(broken)}"
    return replace(proof, verdict="still-red", reason=reason)


def grade(evidence: ProofEvidence) -> Proof:
    if evidence.declared:
        evidence = _with_roles(evidence)
        verdict, reason = _grade_declared(evidence)
        findings = proof_notes.declared_findings(evidence)
    else:
        findings = find_all(evidence)
        verdict, reason = _grade_undeclared(evidence, findings)
        evidence = _with_shown(evidence, {finding.id for finding in findings if finding.kind is Kind.SHOWS_BUG})
    red, green = evidence.red, evidence.green

    unloaded = [path for path in evidence.python_files if path not in green.loaded]
    if unloaded and evidence.only_python and len(unloaded) == len(evidence.python_files):
        never = f"the regression never loaded the changed code ({', '.join(unloaded[:3])})"
        if verdict in ("proven", "passes") or reason == _NO_CHANGED_LINE:
            verdict, reason = "error" if evidence.declared else "unverified", never
        elif verdict in ("not-red", "still-red") and evidence.declared:
            reason = f"{reason}; {never}"

    runs = changed_runs(evidence, verdict == "proven")
    notes = [*evidence.not_tested, *proof_notes.limits(evidence, findings)]
    notes += describe_not_run(runs, unloaded) if green.having("passed") else []
    return Proof(
        verdict=verdict,
        reason=reason,
        red=red.as_run() if red and not red.missing else None,
        green=green.as_run() if green.command and not green.missing else None,
        red_again=evidence.red_again.as_run() if evidence.red_again else None,
        device=green.device,
        versions=green.versions,
        packages=evidence.packages,
        environment_notes=list(evidence.environment_notes),
        hint=proof_notes.hint(evidence) if verdict == "unverified" else None,
        not_tested=list(dict.fromkeys(notes)),
        changed_lines=runs,
        summary=proof_notes.summary(evidence, findings),
    )


def _grade_undeclared(evidence: ProofEvidence, findings: Sequence[Finding]) -> Grade:
    """Such tests were not written for this fork or machine, so only a failure with the fix counts against it."""
    red, green = evidence.red, evidence.green
    found = {kind: [finding for finding in findings if finding.kind is kind] for kind in Kind}
    if failing := found[Kind.FAILS]:
        return "still-red", f"{_failing(failing, green)} with the fix; {quote(failing[0].id, failing[0].detail)}"
    if green.fault and red and red.cases and not red.fault:
        return "still-red", f"the tests ran without the fix, and with it {green.fault}"
    if green.fault:
        return "unverified", f"{_CANNOT_RUN}: {green.fault}"
    if unclear := found[Kind.UNCLEAR]:
        return (
            "unverified",
            f"{_UNCLEAR}; {proof_notes.explain(unclear[0])}",
        )
    if shown := found[Kind.SHOWS_BUG]:
        return "proven", f"{_failing(shown, green)} without the fix; with it, {_passing(green)}"
    if found[Kind.PASSES] and red is None:
        return "passes", _passing(green)
    if found[Kind.PASSES]:
        telling = max(found[Kind.PASSES], key=lambda finding: bool(finding.detail))
        return "unverified", f"the fix's tests pass with it, but none shows the bug; {proof_notes.explain(telling)}"
    return "unverified", f"{_CANNOT_RUN}: {proof_notes.explain(findings[0]) if findings else 'none was found'}"


def _grade_declared(evidence: ProofEvidence) -> Grade:
    """A patch set's regression has to do all that it says."""
    red, green = evidence.red, evidence.green
    if red is None:
        if trouble := _could_not_run(green, ""):
            return trouble
        return _still_red(green) or _nothing_shown(green) or ("passes", _passing(green))
    if trouble := _could_not_run(red, "without the fix, ") or _could_not_run(green, "with the fix, "):
        return trouble
    failed = red.having("failed")
    if controls := [case for case in failed if not case.shows_bug]:
        return "not-red", f"a control fails without the fix, so the other failures show nothing; {_first(controls)}"
    if astray := [case for case in failed if not case.for_declared_reason]:
        return "not-red", f"without the fix, a case fails for a reason that it does not declare; {_first(astray)}"
    if still_red := _still_red(green):
        return still_red
    if not failed:
        return _nothing_shown(red) or ("not-red", "no case fails without the fix, so the test does not show the bug")
    passed = {case.id: case for case in green.having("passed")}
    if lost := [case for case in red.having("failed", "passed") if case.id not in passed]:
        return "error", f"{lost[0].id} ran without the fix, and with it was skipped or not found"
    if evidence.red_again and (trouble := _could_not_run(evidence.red_again, "in the second run without the fix, ")):
        return trouble
    if unsteady := [case for case in failed if not fails_again(evidence, case)]:
        return "not-red", f"{unsteady[0].id} did not fail again without the fix: it is flaky, or needs a cold cache"
    for case in failed:
        if lacked := lacked_only_without_fix(evidence, case, passed[case.id]):
            return "error", f"without the fix, {case.id} asks for {lacked}, which is not here"
    if not any(may_have_run_the_change(evidence, passed[case.id]) for case in failed):
        return "error", _NO_CHANGED_LINE
    return "proven", f"{_failing(failed, red)} without the fix; with it, {_passing(green)}"


def _with_roles(evidence: ProofEvidence) -> ProofEvidence:
    """Where a regression declares no roles, the tests that fail without the fix are the ones that show the bug."""
    red, green = evidence.red, evidence.green
    if any(case.shows_bug for case in (*green.cases, *(red.cases if red else ()))):
        return _with_shown(evidence, set())
    return _with_shown(evidence, {case.id for case in (red.having("failed") if red else green.cases)})


def _with_shown(evidence: ProofEvidence, shown: set[str]) -> ProofEvidence:
    """Gives a role to each case that has none: it shows the bug if its id is among `shown`."""

    def with_roles(attempt: Attempt) -> Attempt:
        given = (replace(c, shows_bug=c.id in shown) if c.shows_bug is None else c for c in attempt.cases)
        return replace(attempt, cases=list(given))

    red, again = (attempt and with_roles(attempt) for attempt in (evidence.red, evidence.red_again))
    return replace(evidence, red=red, red_again=again, green=with_roles(evidence.green))


def _could_not_run(attempt: Attempt, when: str) -> Grade | None:
    if attempt.missing:
        return "unverified", attempt.fault or ""
    if attempt.fault:
        return "error", when + attempt.fault
    if errors := attempt.having("error"):
        return "error", f"{when}{cases(len(errors))} could not run; {_first(errors)}"
    return None


def _still_red(green: Attempt) -> Grade | None:
    failed = green.having("failed")
    return ("still-red", f"{_failing(failed, green)} with the fix; {_first(failed)}") if failed else None


def _nothing_shown(attempt: Attempt) -> Grade | None:
    """Controls that pass say nothing about the bug."""
    meant = [case for case in attempt.cases if case.shows_bug]
    if any(case.outcome != "skipped" for case in meant):
        return None
    if skipped := meant or attempt.having("skipped"):
        return "unverified", f"the tests that could show the bug were all skipped; {_first(skipped)}"
    return "not-red", "no case fails without the fix, or is declared to show the bug"


def _failing(failed: Sequence[object], attempt: Attempt) -> str:
    return f"{len(failed)} of {cases(len(attempt.cases))} fail{'s' * (len(failed) == 1)}"


def _passing(attempt: Attempt) -> str:
    passed = len(attempt.having("passed"))
    return f"{passed} of {cases(len(attempt.cases))} pass{'es' * (passed == 1)}"


def _first(found: Sequence[Observed]) -> str:
    return quote(found[0].id, found[0].message)
