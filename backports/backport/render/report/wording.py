"""Sentences that the reports share. Each is derived from a record or a result, and is plain text until escaped."""

from __future__ import annotations

import re
from collections import Counter

from backport.formats.record import Comparison, RecordedOrigin
from backport.model.selection import code_among
from backport.provenance.origin import upstream_text
from backport.result import Proof, Result, Run

OUTCOMES = ("passed", "failed", "error", "skipped")
METHODS = {
    "exact": "as written, with no judgement involved",
    "adapted": "adapted by declared rules or a stored port",
    "resolved": "by resolving a conflict",
}
_VERDICTS = {
    "proven": "The regression fails without the fix and passes with it",
    "passes": "The regression passes",
    "not-red": "The regression did not fail as declared without the fix",
    "still-red": "The regression fails with the fix",
    "error": "The regression could not run",
    "unverified": "No regression has shown this fix to work",
}
_WHY_ADAPTED = {
    "lines": "the fork changed other lines nearby",
    "adjacent": "the fork changed a statement that touches this one",
    "imports": "the fork's imports differ, so they were merged as a set",
    "needed-import": "the new lines use an import that the fork lacked",
    "lists": "the fork changed other items of the same list",
    "tokens": "the fork changed another part of the same statement",
    "formatting": "the fork formats this statement differently",
    "comments": "upstream's comment belongs to code that the fork changed",
    "finished": "the fork had a part of this insertion",
    "renamed": "the fork calls this by another name",
    "moved": "the fork keeps this function elsewhere",
    "moved-file": "the fork keeps this file under another path",
    "block": "the fork moved or relabelled this block",
    "each-definition": "the fork defines this more than once, and each definition was fixed",
    "chosen-by-proof": "of several plausible results, this one alone passes the fix's test",
    "side-by-side": "the fork added independent statements at the same place",
    "present": "the fork lacks the code that this hunk removes",
    "skipped": "this hunk does not suit the fork's code, and was not written",
    "older-text": "the fork has upstream's older text of the code that the fix removes",
    "left-out": "the fork never had the code that this hunk edits",
    "newer-code": "the fork never had the lines that this hunk replaces, so it only adds",
    "former-name": "upstream renamed this after the fork left",
    "former-file": "upstream moved this code to another file after the fork left",
    "copy": "the fork's own copy of the function had the same fault",
}


def title(text: str, origin: RecordedOrigin) -> str:
    """Upstream's title, made harmless, without the number of its own pull request at the end."""
    return upstream_text(re.sub(rf"\s*\([#!]{origin.pull_request}\)$", "", text), origin)


def why_adapted(rule: str) -> str:
    """An adapter's rules, edits and ports have names that their authors chose."""
    return _WHY_ADAPTED.get(rule, rule)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def tally(run: Run) -> str:
    return ", ".join(f"{run.count(outcome)} {outcome}" for outcome in OUTCOMES if run.count(outcome)) or "no test ran"


def verdict(proof: Proof, *, with_reason: bool = True) -> str:
    return f"{_VERDICTS[proof.verdict]}{': ' + proof.reason.rstrip('.') if proof.reason and with_reason else ''}."


def environment(proof: Proof) -> str:
    return ", ".join(filter(None, (proof.device, *(f"{name} {version}" for name, version in proof.versions.items()))))


def runs_of(proof: Proof) -> list[tuple[str, Run]]:
    named = (("Without the fix", proof.red), ("With the fix", proof.green))
    return [(name, run) for name, run in named if run]


def substitutions(proof: Proof) -> list[str]:
    return list(dict.fromkeys(text for _, run in runs_of(proof) for text in run.substitutions))


def flags(result: Result) -> list[str]:
    """The warnings, each in a word or two."""
    later = {one.kind for one in result.follow_ups}
    holds = {
        "needs review": result.needs_review,
        "forced": result.forced,
        "partial": bool(code_among(result.left_out)),
        "faulty copies": not all(copy.fixed for copy in result.faulty_copies),
        "failed check": any(check.exit_code for check in result.checks),
        "reverted upstream": "reverts" in later,
        "repaired later upstream": "repairs" in later,
    }
    return [word for word, applies in holds.items() if applies]


def warnings(result: Result) -> list[str]:
    """What a reviewer must not miss."""
    found = []
    if result.needs_review:
        found.append("Needs review: a conflict was resolved, and no proof covers the result.")
    if result.forced:
        found.append("Forced: it was applied although the static checks objected.")
    if lacking := code_among(result.left_out):
        found.append(f"Partial: the fix's changes to {', '.join(lacking)} were left out, in whole or in part.")
    found += [
        f"{copy.definition} in {copy.path} is a copy of {copy.copy_of}, and "
        + ("was fixed too." if copy.fixed else "still has the lines that this fix replaces.")
        for copy in result.faulty_copies
    ]
    found += [f"The check {check.name} exited with {check.exit_code}." for check in result.checks if check.exit_code]
    found += [
        f"Upstream commit {later.commit[:12]} {later.kind} this fix: {later.subject}"
        for later in result.follow_ups
        if later.kind != "mentions"
    ]
    return found


def limits(result: Result) -> list[str]:
    """What did not run."""
    proof = result.evidence
    found = [] if proof.verdict in ("proven", "passes") else [verdict(proof)]
    if proof.verdict == "passes":
        found.append("There was no negative control: the regression did not run without the fix.")
    found += [f"Not tested: {text}" for text in proof.not_tested]
    skips = Counter(case.message for case in (proof.green.cases if proof.green else ()) if case.outcome == "skipped")
    found += [f"{count(number, 'test')} skipped: {reason or 'no reason given'}" for reason, number in skips.items()]
    if proof.green:
        if proof.device == "cpu" and not any("GPU" in text for text in proof.not_tested):
            found.append("The regression ran on the CPU, and nothing of it on a GPU.")
        if proof.green.sanitizer is None:
            found.append("compute-sanitizer did not run.")
        unloaded = [file.path for file in result.files if file.after and file.path not in proof.green.loaded]
        if proof.green.loaded and unloaded:
            found.append(f"The regression did not load: {', '.join(unloaded)}")
    if result.left_out:
        found.append(f"Left out of upstream's change: {', '.join(result.left_out)}")
    return found


def first_difference(comparison: Comparison) -> str:
    difference = comparison.first_difference
    if not difference:
        return "none"
    left, right = ("the end" if token is None else repr(token) for token in (difference.left, difference.right))
    return f"request {difference.request}, position {difference.position}: {left} against {right}"


def matches(comparison: Comparison) -> str:
    missing = f" ({comparison.missing_requests} missing from one run)" if comparison.missing_requests else ""
    return f"{comparison.exact_matches} of {comparison.requests}{missing}"


def logprobs(comparison: Comparison) -> str:
    if not comparison.logprobs_compared:
        return "none compared"
    largest = comparison.largest_logprob_difference
    by = f", by up to {largest:.3g}" if comparison.logprobs_differing and largest else ""
    return f"{comparison.logprobs_differing} of {comparison.logprobs_compared}{by}"
