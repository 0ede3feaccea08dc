"""Runs pytest in the harness until every case has an outcome, with a fresh process after each CUDA fault."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from backport.formats.regression import Regression
from backport.model.attempt import Attempt, Observed
from backport.prove.classify import classify
from backport.prove.events import Collected, End, Missing, Reported, Started
from backport.prove.sanitizer import Findings
from backport.prove.stage import Session, Stage
from backport.system.process import last_lines

SANITIZER_CASE = "compute-sanitizer"
_RAN_TO_ITS_END = (0, 1, 5)  # pytest's codes for: all passed, some failed, none collected.


def run_pytest(
    stage: Stage,
    regression: Regression,
    job: str,
    fields: Mapping[str, object],
    cwd: Path,
    env: Mapping[str, str] | None = None,
) -> Attempt:
    attempt = Attempt(sanitizer=[] if stage.options.sanitize else None)
    while True:
        session = stage.run(job, {**fields, "done": [case.id for case in attempt.cases]}, cwd, env)
        _gather(attempt, session, regression)
        reported = session.all(Reported)
        waiting = {name for event in session.all(Collected) for name in event.ids} - {case.id for case in reported}
        spoilt = any(case.device_fault for case in reported)
        attempt.fault = session.fault or (None if spoilt else _unfinished(session, waiting))
        if attempt.fault or not waiting:
            return attempt


def _unfinished(session: Session, waiting: set[str]) -> str | None:
    if waiting or (session.all(End)[-1].value not in _RAN_TO_ITS_END and not session.all(Reported)):
        return f"pytest stopped early:\n{last_lines(session.output, 5)}"
    return None if session.all(Reported) else "pytest found no tests"


def _gather(attempt: Attempt, session: Session, regression: Regression) -> None:
    findings = session.findings or Findings()
    reported = session.all(Reported)
    attempt.cases += [classify(_with_findings(case, findings), regression) for case in reported]
    if attempt.sanitizer is not None:
        attempt.sanitizer += findings.lines
    if findings.lines and not any(case.device_fault for case in reported):
        attempt.cases.append(Observed(SANITIZER_CASE, "failed", "; ".join(findings.lines), shows_bug=False))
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
    )
