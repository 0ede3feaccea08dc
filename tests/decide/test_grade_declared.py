"""The grade of a regression that declares how it fails."""

import pytest

from backport.decide.grade import grade
from backport.model.attempt import Attempt, Observed, ProofEvidence

OUTCOMES = {"p": "passed", "f": "failed", "w": "failed", "e": "error", "s": "skipped"}


def attempt(letters):
    """A letter for each case: capital if it shows the bug, and `w` for a failure with the wrong reason."""
    return Attempt(
        cases=[
            Observed(f"case{index}", OUTCOMES[letter.lower()], "why", letter.isupper(), letter in "fF")
            for index, letter in enumerate(letters)
        ]
    )


def graded(red, green, again=None):
    return grade(ProofEvidence(attempt(green), attempt(red), attempt(again or red)))


@pytest.mark.parametrize(
    ("red", "green", "expected"),
    [
        ("Fp", "Pp", "proven"),
        ("FPp", "PPp", "proven"),
        ("FSs", "PSs", "proven"),
        ("Pp", "Pp", "not-red"),
        ("pp", "pp", "not-red"),
        ("Ff", "Pp", "not-red"),
        ("FW", "PP", "not-red"),
        ("FF", "PF", "still-red"),
        ("Fp", "Pf", "still-red"),
        ("Pp", "Fp", "still-red"),
        ("Ep", "Pp", "error"),
        ("Fe", "Pp", "error"),
        ("Fp", "Pe", "error"),
        ("Fp", "Sp", "error"),
        ("Fp", "Ps", "error"),
        ("FF", "P", "error"),
        ("Sp", "Pp", "unverified"),
        ("ss", "ss", "unverified"),
    ],
)
def test_red_then_green(red, green, expected):
    assert graded(red, green).verdict == expected


@pytest.mark.parametrize(
    ("green", "expected"),
    [
        ("Pp", "passes"),
        ("PS", "passes"),
        ("Fp", "still-red"),
        ("Pf", "still-red"),
        ("Pe", "error"),
        ("Sp", "unverified"),
    ],
)
def test_a_fix_that_is_there(green, expected):
    assert grade(ProofEvidence(attempt(green))).verdict == expected


def test_limits_name_skips_and_cases_that_showed_nothing():
    assert graded("FPSs", "PPSs").not_tested == [
        "2 cases skipped: why",
        "1 case meant to show the bug passed without the fix too, such as case1",
    ]


@pytest.mark.parametrize(
    ("again", "expected"),
    [("FF", "proven"), ("PP", "not-red"), ("FP", "not-red"), ("F", "not-red"), ("FS", "not-red"), ("FE", "error")],
)
def test_every_red_case_has_to_fail_again_after_green(again, expected):
    assert graded("FF", "PP", again).verdict == expected


@pytest.mark.parametrize(
    ("red", "green", "summary"),
    [
        ("Fp", "Pp", "2 cases ran: 1 red without the fix and green with it, 1 green"),
        ("S", "S", "no case ran; 1 not tested: skipped: why (1)"),
        (
            "FFs",
            "PFs",
            "2 cases ran: 1 red without the fix and green with it, 1 red with the fix; 1 not tested: skipped: why (1)",
        ),
    ],
)
def test_summary_says_what_ran_and_what_did_not(red, green, summary):
    assert graded(red, green).summary == summary
