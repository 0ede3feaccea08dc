"""Shrinking a case, and refusing a malformed one."""

import pytest

from backport_harness.conform.cases import shrink, validate
from backport_harness.conform.model import Invalid

CASE = {"size": 260, "bias": True, "rows": [{"new": 1}, {"new": 17}, {"new": 2}, {"new": 40}]}
LEAST = {"size": 1, "new": 1}


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(case):
        long_rows = [row for row in case["rows"] if row["new"] > 8]
        return f"size {case['size']}" if len(long_rows) > 1 and case["size"] > 32 else None

    assert shrink(CASE, "size 260", LEAST, fails) == ({"size": 33, "bias": False, "rows": [{"new": 9}] * 2}, "size 33")


def test_shrinking_gives_up_with_a_case_that_fails():
    tried = []
    case = {"rows": [{"new": 50}] * 60}
    assert shrink(case, "first", LEAST, tried.append) == (case, "first")
    assert 0 < len(tried) <= 80


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"size": 0}, "size must lie between 1"),
        ({"size": True}, "size must be of type int"),
        ({"rows": []}, "rows must not be empty"),
        ({"rows": [{"old": 1}]}, "exactly the keys new"),
        ({"extra": 1}, "exactly the keys size, bias, rows"),
    ],
)
def test_malformed_cases(change, complaint):
    with pytest.raises(Invalid, match=complaint):
        validate({**CASE, **change}, CASE, LEAST)
