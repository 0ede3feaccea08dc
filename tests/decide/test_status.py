"""The rules that turn evidence into a status, as tables."""

import pytest

from backport.decide.status import decide
from backport.model.evidence import DescentEvidence, FixEvidence, HistoryEvidence, MergeEvidence, Policy, RecordEvidence
from backport.model.values import replace
from backport.result import ChangedLines, CheckResult, FollowUp, HunkResult, Problem, Proof

PROBLEM = Problem(kind="conflict", message="both sides changed it", path="a.py")
PRESENT = MergeEvidence(has_fix=True)
LANDS = MergeEvidence(hunks=[HunkResult(path="a.py", method="exact", rule="lines")])
RESOLVED = MergeEvidence(hunks=[HunkResult(path="a.py", method="resolved", rule="tokens", definition="f")])
CONFLICT = MergeEvidence(conflicts=[PROBLEM])
BROKEN = replace(LANDS, check_failures=[PROBLEM])
COMMIT = {"c" * 40: "Add the feature"}


def status(merge, policy=None, **evidence):
    return decide(FixEvidence(merge, **evidence), policy or Policy()).status


@pytest.mark.parametrize(
    ("merge", "wanted"),
    [
        (PRESENT, "present"),
        (MergeEvidence(newer_version="fix@2"), "present"),
        (MergeEvidence(never_affected="it has no such kernel"), "not-affected"),
        (MergeEvidence(missing_prerequisites=[PROBLEM]), "needs-prerequisite"),
        (CONFLICT, "conflict"),
        (BROKEN, "broken"),
        (LANDS, "applies"),
        (replace(LANDS, older_version="fix@1"), "outdated"),
    ],
)
def test_the_merge_alone(merge, wanted):
    assert status(merge) == wanted


def test_force_takes_a_broken_result_and_says_so():
    decision = decide(FixEvidence(BROKEN), Policy(force=True))
    assert (decision.status, decision.forced, decision.problems) == ("applies", True, [PROBLEM])


@pytest.mark.parametrize(
    ("merge", "sighting", "wanted", "lacks_fix"),
    [
        (CONFLICT, "unchanged", "present", False),
        (CONFLICT, "intact", "present", False),
        (BROKEN, "intact", "present", False),
        (CONFLICT, "altered", "conflict", False),
        (CONFLICT, "undone", "conflict", True),
        (LANDS, "intact", "applies", True),
        (LANDS, "amended", "present", False),
        (LANDS, "gone", "applies", True),
        (PRESENT, "altered", "present", False),
        (PRESENT, "undone", "conflict", True),
    ],
)
def test_the_merge_beside_the_record(merge, sighting, wanted, lacks_fix):
    decision = decide(FixEvidence(merge, RecordEvidence(sighting, ["a.py"])), Policy())
    assert (decision.status, decision.lacks_fix) == (wanted, lacks_fix)


def test_a_record_of_a_part_does_not_vouch_for_the_whole():
    part = RecordEvidence("unchanged", left_out=["b.py", "docs/b.md"])
    assert status(CONFLICT, record=part) == "conflict"
    decision = decide(FixEvidence(replace(CONFLICT, left_out=["b.py"]), part), Policy())
    assert (decision.status, decision.is_partial) == ("present", True)


@pytest.mark.parametrize(
    ("history", "wanted"),
    [
        (HistoryEvidence([COMMIT], introduced_by=COMMIT), "not-affected"),
        (HistoryEvidence([COMMIT], introduced_by=COMMIT, ran_out=True), "conflict"),
        (HistoryEvidence([COMMIT], is_only_behind=True), "needs-prerequisite"),
        (HistoryEvidence([COMMIT], is_only_behind=True, ran_out=True), "conflict"),
        (HistoryEvidence([{}], is_only_behind=True), "conflict"),
        (HistoryEvidence([COMMIT]), "conflict"),
    ],
)
def test_a_search_that_ran_out_settles_nothing(history, wanted):
    assert status(CONFLICT, history=history) == wanted


@pytest.mark.parametrize("merge", [CONFLICT, LANDS])
def test_descent_from_upstreams_later_code(merge):
    assert status(merge, descent=DescentEvidence("b" * 40, COMMIT)) == "present"
    assert status(merge, descent=DescentEvidence("b" * 40, COMMIT, is_taken_back=True)) == "conflict"


def test_a_fix_that_upstream_reverted_needs_the_users_word():
    revert = FollowUp(commit="r" * 40, subject="Revert it", kind="reverts", reason="")
    assert status(LANDS, reverted_by=revert) == "rejected"
    assert status(LANDS, Policy(allow_reverted=True), reverted_by=revert) == "applies"
    assert status(PRESENT, reverted_by=revert) == "present"


@pytest.mark.parametrize(
    ("merge", "grade", "policy", "wanted"),
    [
        (LANDS, "proven", Policy(require_proof=True), "applies"),
        (LANDS, "unverified", Policy(), "applies"),
        (LANDS, "unverified", Policy(require_proof=True), "rejected"),
        (LANDS, "unverified", Policy(strict=True), "applies"),
        (RESOLVED, "unverified", Policy(strict=True), "rejected"),
        (LANDS, "not-red", Policy(), "rejected"),
        (LANDS, "error", Policy(force=True), "rejected"),
        (PRESENT, "still-red", Policy(), "rejected"),
        (PRESENT, "still-red", Policy(rejects_bad_proof=False), "present"),
    ],
)
def test_the_proof_under_each_policy(merge, grade, policy, wanted):
    assert status(merge, policy, proof=Proof(verdict=grade)) == wanted


def lines(path, definition, ran):
    return ChangedLines(path=path, first=1, last=1, ran=ran, definition=definition)


@pytest.mark.parametrize(
    ("changed_lines", "needs_review"),
    [
        ([lines("a.py", "f", True)], False),
        ([lines("a.py", "f", True), lines("a.py", "g", False), lines("b.cu", None, False)], False),
        ([lines("a.py", "f", True), lines("a.py", "f", False)], True),
        ([lines("a.py", "g", False)], True),
        ([], True),
    ],
)
def test_a_resolved_hunk_needs_review_until_a_test_ran_it(changed_lines, needs_review):
    evidence = FixEvidence(RESOLVED, proof=Proof(verdict="proven", changed_lines=changed_lines))
    assert decide(evidence, Policy()).needs_review == needs_review
    assert decide(evidence, Policy(strict=True)).is_rejected == needs_review


def test_a_failed_check_of_the_forks_rejects():
    assert status(LANDS, checks=[CheckResult(name="lint", command=["lint"], exit_code=1)]) == "rejected"


def test_a_fix_that_only_unwritten_fixes_bring_is_not_present():
    assert status(PRESENT, rests_on_unwritten=True) == "applies"
