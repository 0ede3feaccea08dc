"""Runs pytest in the harness until every case has an outcome, with a fresh process after each crash or hang."""

from __future__ import annotations

from collections.abc import Callable

from backport.model.attempt import Attempt, Observed
from backport.model.values import replace
from backport.prove.classify import traced_lines
from backport.prove.events import Collected, End, Missing, Reported, Started, Traced
from backport.prove.sanitizer import Findings
from backport.prove.stage import Session
from backport.system.process import last_lines

SANITIZER_CASE = "compute-sanitizer"
NO_TESTS = "pytest found no tests"
_RAN_TO_ITS_END = (0, 1, 5)  # pytest's codes for: all passed, some failed, none collected.


def run_pytest(start: Callable[[list[str]], Session], classify: Callable[[Reported], Observed]) -> Attempt:
    """`start` runs one session, which leaves out the cases whose ids it is given."""
    attempt = Attempt()
    while True:
        session = start([case.id for case in attempt.cases])
        _gather(attempt, session, classify)
        reported = session.all(Reported)
        done = {case.id for case in reported}
        waiting = [name for event in session.all(Collected) for name in event.ids if name not in done]
        cut_short = any(case.device_fault or case.ended for case in reported)
        attempt.fault = session.fault or (None if cut_short else _unfinished(session, waiting))
        for hung in (case for case in reported if case.ended == "hung"):
            # Each of them could take the whole time limit too.
            alike = [name for name in waiting if name.partition("[")[0] == hung.id.partition("[")[0]]
            attempt.cases += [Observed(name, "skipped", "another case of this test hung") for name in alike]
            waiting = [name for name in waiting if name not in alike]
        if attempt.fault or not waiting:
            return attempt


def _unfinished(session: Session, waiting: list[str]) -> str | None:
    if waiting or (session.all(End)[-1].value not in _RAN_TO_ITS_END and not session.all(Reported)):
        return f"pytest stopped early:\n{last_lines(session.output, 5)}"
    return None if session.all(Reported) else NO_TESTS


def _gather(attempt: Attempt, session: Session, classify: Callable[[Reported], Observed]) -> None:
    findings = session.findings or Findings()
    reported = session.all(Reported)
    attempt.cases += [classify(_with_findings(case, findings)) for case in reported]
    if session.findings:
        attempt.sanitizer = [*(attempt.sanitizer or ()), *findings.lines]
    for traced in session.all(Traced):
        attempt.lines_on_import |= traced_lines(traced.lines)
    if findings.lines and not any(case.device_fault for case in reported):
        attempt.cases.append(Observed(SANITIZER_CASE, "failed", "; ".join(findings.lines), False, cause="behaviour"))
    for collected in session.all(Collected):
        attempt.lacked_on_import.update(collected.lacked)
    for missing in session.all(Missing):
        attempt.missing = missing.modules
    for started in session.all(Started):
        attempt.device, attempt.versions = started.device, started.versions
    for end in session.all(End):
        attempt.loaded |= end.loaded
        attempt.substitutions = sorted({*attempt.substitutions, *end.substitutions})
        attempt.not_tested = sorted({*attempt.not_tested, *end.not_tested})


def _with_findings(case: Reported, findings: Findings) -> Reported:
    """An invalid access ends the CUDA context, so it belongs to the case that met the fault.

    It is worded as the interpreter's bounds check words it, so that one declaration serves both devices.
    """
    if not (case.device_fault and findings.accesses):
        return case
    return replace(
        case,
        outcome="failed",
        phase="call",
        message=f"OutOfBounds: {'; '.join(findings.accesses)}",
        types=["OutOfBounds", "AssertionError"],
        causes=[],
        device_fault=None,
        ended=None,
    )
