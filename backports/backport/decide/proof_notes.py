"""Words for what a proof's tests did: the one-line summary, and the list of what was not tested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from backport.decide.findings import Finding, Kind, fails_again
from backport.model.attempt import ProofEvidence

_MOST_REASONS = 3
_HINTS = {
    "a GPU": "Run it with --device cuda on a machine that has a GPU.",
    "a model": "Let the tests reach the model hub, or point HF_HOME at a cache that has the model.",
    "compiled code": "Name the fork's `build` command in backport.yaml, or a Python that has it built with --python.",
    "a server": "Name a Python in which the engine is built with --python, and add --device cuda.",
}


def cases(count: int) -> str:
    return f"{count} case{'s' * (count != 1)}"


def quote(case_id: str, message: str) -> str:
    return f"{case_id}: " + " ".join(message.split())[:400]


def explain(finding: Finding) -> str:
    return quote(finding.id, f"{finding.why} ({finding.detail})" if finding.detail else finding.why)


def declared_findings(evidence: ProofEvidence) -> list[Finding]:
    """The cases of a regression that declares how it fails, in the terms of the summary."""
    findings = []
    for case in evidence.green.cases:
        red = evidence.red.find(case.id) if evidence.red else None
        if case.outcome == "skipped":
            findings.append(Finding(case.id, Kind.NOT_TESTED, case.reason_for_skip))
        elif case.outcome != "passed":
            findings.append(Finding(case.id, Kind.FAILS))
        else:
            is_shown = red and red.shows_bug and red.for_declared_reason and fails_again(evidence, red)
            findings.append(Finding(case.id, Kind.SHOWS_BUG if is_shown else Kind.PASSES))
    return findings


def summary(evidence: ProofEvidence, findings: Sequence[Finding]) -> str:
    """Such as `3 cases ran: 1 red without the fix and green with it, 2 green; 4 not tested: needs a GPU (4)`."""
    counts = Counter(finding.kind for finding in findings)
    labels = {
        Kind.SHOWS_BUG: "red without the fix and green with it",
        Kind.PASSES: "green with it but no proof" if evidence.red and not counts[Kind.SHOWS_BUG] else "green",
        Kind.UNCLEAR: "red with the fix for an unclear reason",
        Kind.FAILS: "red with the fix",
    }
    ran = [f"{counts[kind]} {label}" for kind, label in labels.items() if counts[kind]]
    total = len(findings) - counts[Kind.NOT_TESTED]
    parts = [f"{cases(total)} ran: {', '.join(ran)}" if ran else "no case ran"]
    reasons = Counter(finding.why for finding in findings if finding.kind is Kind.NOT_TESTED)
    if reasons:
        named = [f"{why[:80]} ({count})" for why, count in reasons.most_common(_MOST_REASONS)]
        more = ["other reasons"] * (len(reasons) > _MOST_REASONS)
        parts.append(f"{counts[Kind.NOT_TESTED]} not tested: {', '.join([*named, *more])}")
    if fault := evidence.green.fault:
        parts.append(fault.partition("\n")[0].removesuffix(":")[:120])
    return "; ".join(parts)


def hint(evidence: ProofEvidence) -> str | None:
    """How to get what the tests lacked."""
    needs = {case.needs or "" for case in evidence.green.cases}
    if evidence.green.missing or any(need.startswith("the package ") for need in needs):
        return evidence.advice
    if evidence.red and any("illegal memory access" in case.message for case in evidence.red.having("error")):
        return "Add --sanitize, which traces an illegal memory access to its kernel and counts it as the bug."
    return next((text for need, text in _HINTS.items() if need in needs), None)


def limits(evidence: ProofEvidence, findings: Sequence[Finding]) -> list[str]:
    """What the runs left untested."""
    red, green = evidence.red, evidence.green
    notes = [*(red.not_tested if red else ()), *green.not_tested]
    idle = [finding for finding in findings if finding.kind in (Kind.NOT_TESTED, Kind.UNCLEAR)]
    for why, count in Counter(finding.why for finding in idle).items():
        first = next(finding for finding in idle if finding.why == why)
        if evidence.declared:
            notes.append(f"{cases(count)} {why}")
        else:
            notes.append(explain(first) + (f"; the same for {count - 1} more" if count > 1 else ""))
    quiet = [case for case in red.having("passed") if case.shows_bug] if red and red.having("failed") else []
    if quiet:
        notes.append(f"{cases(len(quiet))} meant to show the bug passed without the fix too, such as {quiet[0].id}")
    return notes
