"""Compares the runs of a parity command, and says what follows from that."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, zip_longest

from backport.flows.parity.output import Answer, Answers
from backport.formats.record import Comparison, Parity, ParityRun, TokenDifference
from backport.model.values import replace

PATCHED, AGAIN, UNPATCHED = RUNS = ("patched", "patched again", "unpatched")


def judge(
    command: Sequence[str], runs: Sequence[ParityRun], answers: Mapping[str, Answers], tolerance: float
) -> Parity:
    """The two patched runs are the control: unless they agree, no difference can be put down to the fix."""
    comparisons = tuple(compare(left, right, answers, tolerance) for left, right in combinations(RUNS, 2))
    control, *across = comparisons
    faults = {run.name: f"the run '{run.name}' {run.error}" for run in runs if run.error}
    parity = Parity(
        verdict="not-established",
        reason="",
        command=tuple(command),
        tolerance=tolerance,
        runs=tuple(runs),
        comparisons=comparisons,
    )
    if not _agree(control):
        reason = "; ".join(["the two patched runs disagree", *faults.values()])
        return replace(parity, reason=reason)
    if faults:
        return replace(parity, reason="; ".join(faults.values()))
    if all(map(_agree, across)):
        return replace(parity, verdict="identical", reason="all three runs agree")
    return replace(parity, verdict="differs", reason="the two patched runs agree, and the unpatched one differs")


def compare(left: str, right: str, answers: Mapping[str, Answers], tolerance: float) -> Comparison:
    names = list(dict.fromkeys([*answers[left], *answers[right]]))
    shared = [name for name in names if name in answers[left] and name in answers[right]]
    differences: list[TokenDifference] = []
    gaps: list[float] = []
    for name in shared:
        one, other = answers[left][name], answers[right][name]
        difference = _first_difference(name, one, other)
        differences += [difference] if difference else []
        # Once the tokens part, the runs continue different texts, and their log-probabilities say nothing more.
        pairs = list(zip_longest(one.logprobs or (), other.logprobs or ()))
        gaps += [_gap(*pair) for pair in pairs[: difference.position if difference else None]]
    return Comparison(
        left=left,
        right=right,
        requests=len(names),
        exact_matches=len(shared) - len(differences),
        missing_requests=len(names) - len(shared),
        logprobs_compared=len(gaps),
        logprobs_differing=sum(gap > tolerance for gap in gaps),
        largest_logprob_difference=max(filter(math.isfinite, gaps), default=None),
        first_difference=min(differences, key=lambda difference: difference.position, default=None),
    )


def _agree(comparison: Comparison) -> bool:
    return comparison.exact_matches == comparison.requests and not comparison.logprobs_differing


def _first_difference(name: str, one: Answer, other: Answer) -> TokenDifference | None:
    for position, (left, right) in enumerate(zip_longest(one.tokens, other.tokens)):
        if left != right:
            return TokenDifference(request=name, position=position, left=left, right=right)
    return None


def _gap(one: float | None, other: float | None) -> float:
    if one is None or other is None:
        return 0.0 if one is other else math.inf
    if math.isnan(one) or math.isnan(other):
        return 0.0 if math.isnan(one) and math.isnan(other) else math.inf
    return 0.0 if one == other else abs(one - other)
