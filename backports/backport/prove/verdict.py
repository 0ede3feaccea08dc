"""Draws the verdict from the runs without and with the fix. It runs nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from backport.model.attempt import Attempt, Observed
from backport.result import Verdict

Judgement = tuple[Verdict, str]


def settle_roles(red: Attempt | None, green: Attempt) -> None:
    """Where a regression declares no roles, the tests that fail without the fix are the ones that show the bug."""
    attempts = [red, green] if red else [green]
    if any(case.shows_bug for attempt in attempts for case in attempt.cases):
        failing: set[str] = set()
    else:
        failing = {case.id for case in (red.having("failed") if red else green.cases)}
    for attempt in attempts:
        attempt.cases = [
            replace(case, shows_bug=case.id in failing) if case.shows_bug is None else case for case in attempt.cases
        ]


def judge_green(green: Attempt) -> Judgement:
    """For a fix that is there already."""
    if trouble := _could_not_run(green, ""):
        return trouble
    if failed := green.having("failed"):
        return "still-red", f"{_count(failed, green)} with the fix; {_first(failed)}"
    return _nothing_shown(green) or ("passes", f"{_passed(green)}")


def judge(red: Attempt, green: Attempt) -> Judgement:
    if trouble := _could_not_run(red, "without the fix, ") or _could_not_run(green, "with the fix, "):
        return trouble
    failed = red.having("failed")
    if controls := [case for case in failed if not case.shows_bug]:
        return "not-red", f"a control fails without the fix, so the other failures show nothing; {_first(controls)}"
    if astray := [case for case in failed if not case.for_declared_reason]:
        return "not-red", f"without the fix, a case fails for a reason that it does not declare; {_first(astray)}"
    if still := green.having("failed"):
        return "still-red", f"{_count(still, green)} with the fix; {_first(still)}"
    if not failed:
        return _nothing_shown(red) or ("not-red", "no case fails without the fix, so the test does not show the bug")
    passed = {case.id for case in green.having("passed")}
    if lost := [case for case in red.having("failed", "passed") if case.id not in passed]:
        return "error", f"{lost[0].id} ran without the fix, and with it was skipped or not found"
    return "proven", f"{_count(failed, red)} without the fix; with it, {_passed(green)}"


def limits(red: Attempt | None, green: Attempt) -> list[str]:
    """What the runs left untested."""
    skips = Counter(case.message.partition("\n")[0] or "no reason given" for case in green.having("skipped"))
    notes = [*(red.not_tested if red else ()), *green.not_tested]
    notes += [f"{_cases(count)} skipped: {reason}" for reason, count in skips.items()]
    if red and red.having("failed") and (quiet := [case for case in red.having("passed") if case.shows_bug]):
        notes.append(f"{_cases(len(quiet))} meant to show the bug passed without the fix too, such as {quiet[0].id}")
    return notes


def _could_not_run(attempt: Attempt, when: str) -> Judgement | None:
    if attempt.missing:
        return "unverified", attempt.fault or ""
    if attempt.fault:
        return "error", when + attempt.fault
    if errors := attempt.having("error"):
        return "error", f"{when}{_cases(len(errors))} could not run; {_first(errors)}"
    return None


def _nothing_shown(attempt: Attempt) -> Judgement | None:
    """Controls that pass say nothing about the bug."""
    meant = [case for case in attempt.cases if case.shows_bug]
    if any(case.outcome != "skipped" for case in meant):
        return None
    if skipped := meant or attempt.having("skipped"):
        return "unverified", f"the tests that could show the bug were all skipped; {_first(skipped)}"
    return "not-red", "no case fails without the fix, or is declared to show the bug"


def _cases(count: int) -> str:
    return f"{count} case{'s' * (count != 1)}"


def _count(failed: Sequence[Observed], attempt: Attempt) -> str:
    return f"{len(failed)} of {_cases(len(attempt.cases))} fail{'s' * (len(failed) == 1)}"


def _passed(attempt: Attempt) -> str:
    passed = len(attempt.having("passed"))
    return f"{passed} of {_cases(len(attempt.cases))} pass{'es' * (passed == 1)}"


def _first(cases: Sequence[Observed]) -> str:
    return f"{cases[0].id}: " + " ".join(cases[0].message.split())[:400]
