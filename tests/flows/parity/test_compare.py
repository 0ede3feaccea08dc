import math

import pytest

from backport.flows.parity.compare import RUNS, judge
from backport.flows.parity.output import Answer, digest, read_answers
from backport.formats.record import ParityRun, TokenDifference

SAME = {"a": Answer((1, 2, 3), (-0.1, -0.2, -0.3)), "b": Answer((4,), (math.nan,))}


def judged(*outputs, errors=(None, None, None), tolerance=0.0):
    runs = [
        ParityRun(name=name, exit_code=0, requests=len(output), tokens=1, output_sha256=digest(output), error=error)
        for name, output, error in zip(RUNS, outputs, errors, strict=True)
    ]
    return judge(["run"], runs, dict(zip(RUNS, outputs, strict=True)), tolerance)


def test_the_order_of_requests_does_not_matter():
    parity = judged(SAME, dict(reversed(SAME.items())), SAME)

    assert parity.verdict == "identical"
    assert len({run.output_sha256 for run in parity.runs}) == 1


def test_log_probabilities_count_only_until_the_tokens_part():
    parity = judged(SAME, SAME, {**SAME, "a": Answer((1, 9, 3), (-0.35, -5.0, -7.0))})
    pair = parity.comparisons[1]

    assert parity.verdict == "differs"
    assert (pair.exact_matches, pair.requests, pair.logprobs_differing, pair.logprobs_compared) == (1, 2, 1, 2)
    assert pair.largest_logprob_difference == pytest.approx(0.25)
    assert pair.first_difference == TokenDifference(request="a", position=1, left=2, right=9)


@pytest.mark.parametrize(
    "again",
    [
        {**SAME, "a": Answer((1, 2), (-0.1, -0.2))},
        {**SAME, "a": Answer((1, 2, 3), (-0.1, -0.2, -0.3001))},
        {**SAME, "a": Answer((1, 2, 3), None)},
        {**SAME, "b": Answer((4,), (-1.0,))},
        {"a": SAME["a"]},
    ],
    ids=["cut short", "log-probability", "no log-probabilities", "not a number", "request missing"],
)
def test_patched_runs_that_disagree_establish_nothing(again):
    parity = judged(SAME, again, SAME)

    assert (parity.verdict, parity.reason) == ("not-established", "the two patched runs disagree")


def test_a_tolerance_and_a_failed_run():
    near = {**SAME, "a": Answer((1, 2, 3), (-0.1, -0.2, -0.3001))}

    assert judged(SAME, near, SAME, tolerance=0.001).verdict == "identical"
    assert judged(SAME, SAME, SAME, errors=(None, None, "exited with 1")).verdict == "not-established"


def test_answers_are_found_among_logs():
    logs = 'INFO ready\n{\'a\': 1}\n{"level": "info", "unit": "tokens"}\n'
    text = logs + '{"id": 7, "tokens": ["x"]}\r\n{"tokens": [1], "logprobs": [null]}'

    assert read_answers(text) == {"7": Answer(("x",), None), "1": Answer((1,), (None,))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tokens": [1, 2', "line 1 is not JSON"),
        ('\n{"tokens": 5}', "line 2: `tokens` must be a list"),
        ('{"tokens": [1], "logprobs": [[0.1]]}', "list of numbers"),
        ('{"tokens": [1], "logprobs": []}', "1 tokens and 0 log-probabilities"),
        ('{"id": 1, "tokens": []}\n{"id": 1, "tokens": []}', "printed before"),
    ],
)
def test_a_faulty_answer_is_named_by_line(text, message):
    with pytest.raises(ValueError, match=message):
        read_answers(text)
