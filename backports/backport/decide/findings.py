"""Judges each test by itself, for tests that declare nothing, such as those of an upstream commit."""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct

from backport.decide.coverage import may_have_run_the_change
from backport.model.attempt import Observed, ProofEvidence

_NO_PROOF = {
    "new-name": "without the fix it fails on a name or signature that the fix brings",
    "misfit": "without the fix it fails because it expects the fixed code's names or calls",
    "ended": "without the fix it dies or hangs, which a busy machine can cause too",
}


class Kind(Enum):
    SHOWS_BUG = auto()
    """It fails by the bug without the fix, twice, and passes with it."""
    PASSES = auto()
    """It passes with the fix, and shows nothing without it."""
    NOT_TESTED = auto()
    """It cannot run here, which says nothing about the fix."""
    UNCLEAR = auto()
    """It fails with the fix, perhaps through no fault of the fork. That blocks a proof, and does not reject the fix."""
    FAILS = auto()


class Finding(Struct, frozen=True):
    """`why` is short, and shared by tests that are alike. `detail` is this test's own error."""

    id: str
    kind: Kind
    why: str = ""
    detail: str = ""


def find_all(evidence: ProofEvidence) -> list[Finding]:
    """One finding for each test that the run with the fix reports."""
    return [
        _passing(evidence, case) if case.outcome == "passed" else _not_passing(evidence, case)
        for case in evidence.green.cases
    ]


def fails_again(evidence: ProofEvidence, red: Observed) -> bool:
    """Whether a test failed with the same kind of error when it ran once more without the fix, after green."""
    again = evidence.red_again.find(red.id) if evidence.red_again else None
    return again is not None and again.outcome == "failed" and _error_type(again) == _error_type(red)


def lacked_only_without_fix(evidence: ProofEvidence, red: Observed, green: Observed) -> str | None:
    """A stand-in or a look-up that failed on the red side alone, and so may be why the test failed there."""
    before = red.lacked.union(evidence.red.lacked_on_import if evidence.red else ())
    return min(before - green.lacked - evidence.green.lacked_on_import, default=None)


def _error_type(case: Observed) -> str:
    return case.signature.partition(":")[0]


def _passing(evidence: ProofEvidence, case: Observed) -> Finding:
    if evidence.red is None:
        return Finding(case.id, Kind.PASSES)
    red = evidence.red.find(case.id)
    if red is None or red.outcome == "skipped":
        return Finding(case.id, Kind.PASSES, "it does not run without the fix", evidence.red.fault or "")
    if red.outcome == "passed":
        return Finding(case.id, Kind.PASSES, "it passes without the fix too")
    why = _why_no_proof(evidence, red, case)
    return Finding(case.id, Kind.PASSES if why else Kind.SHOWS_BUG, why, red.message)


def _why_no_proof(evidence: ProofEvidence, red: Observed, green: Observed) -> str:
    if red.cause in _NO_PROOF:
        return _NO_PROOF[red.cause]
    if lacked := red.needs or lacked_only_without_fix(evidence, red, green):
        return f"without the fix it asks for {lacked}, which is not here"
    if not fails_again(evidence, red):
        return "it did not fail again without the fix, so it is flaky or fails only on a cold cache"
    if not red.raised_in_fork and not may_have_run_the_change(evidence, green):
        return "it runs none of the changed lines"
    return ""


def _not_passing(evidence: ProofEvidence, case: Observed) -> Finding:
    if case.outcome == "skipped":
        return Finding(case.id, Kind.NOT_TESTED, case.reason_for_skip)
    theirs = evidence.upstream.find(case.id) if evidence.upstream else None
    fails_upstream = theirs is not None and theirs.outcome != "passed" and theirs.signature == case.signature
    if evidence.red and evidence.red.had_working(case) and not (case.needs and fails_upstream):
        return Finding(case.id, Kind.FAILS, "", case.message)
    if case.needs:
        return Finding(case.id, Kind.NOT_TESTED, f"needs {case.needs}", case.message)
    # An engine may remember a failed look-up, so that only the first of the tests that fail alike makes it.
    alike = [other for other in evidence.green.cases if fails_upstream and other.signature == case.signature]
    lacked = case.lacked.union(*(other.lacked for other in alike))
    machine = min((name for name in lacked if not name.startswith("the name ")), default=None)
    if machine and (fails_upstream or theirs is None or theirs.needs):
        return Finding(case.id, Kind.NOT_TESTED if fails_upstream else Kind.UNCLEAR, f"needs {machine}", case.message)
    if fails_upstream:
        return Finding(case.id, Kind.NOT_TESTED, "fails in the same way on upstream's own fixed tree", case.message)
    if case.cause == "misfit" and not case.raised_in_fork:
        kind = Kind.UNCLEAR if case.collected else Kind.NOT_TESTED
        return Finding(case.id, kind, "expects code that the fork does not have", case.message)
    if case.cause == "misfit":
        return Finding(case.id, Kind.UNCLEAR, "its mocks do not fit the fork's code", case.message)
    return Finding(case.id, Kind.FAILS, "", case.message)
