"""Regressions of kind `command`: any program, judged by its JUnit report or by its exit code and output."""

from __future__ import annotations

import re
import signal
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

from backport.formats.regression import Regression
from backport.model.attempt import Attempt, Observed
from backport.prove.classify import fits, is_fault_text
from backport.prove.junit import read_junit
from backport.prove.sessions import SANITIZER_CASE
from backport.prove.stage import Stage, describe_ending
from backport.system.process import Finished, as_words, last_lines

_CASE = "command"
_SKIPPED = 77  # The convention of Automake, Meson and CTest.
_ABORTED = 128 + signal.SIGABRT


def run_program(stage: Stage, regression: Regression, scratch: Path, env: Mapping[str, str]) -> Attempt:
    assert regression.run
    command = as_words(regression.run)
    for stale in scratch.glob(regression.junit) if regression.junit else ():
        if stale.is_file() and stale.resolve().is_relative_to(scratch):
            stale.unlink()
    finished, findings = stage.execute(command, scratch, env)
    attempt = Attempt(command=command, device=stage.options.device, sanitizer=findings.lines if findings else None)
    if finished.timed_out or _could_not_run(finished):
        attempt.fault = describe_ending(finished, "the command", stage.options.time_limit)
    elif findings and findings.fault:
        attempt.fault = findings.fault
    elif regression.junit:
        _read_report(attempt, finished, stage, regression, sorted(scratch.glob(regression.junit)))
    else:
        attempt.cases = [_observe(finished, attempt.sanitizer or [], regression)]
    return attempt


def _could_not_run(finished: Finished) -> bool:
    """A failed C or C++ `assert` aborts, so that signal alone may be the declared failure."""
    return finished.code in (126, 127) or (128 < finished.code <= 128 + signal.NSIG and finished.code != _ABORTED)


def _observe(finished: Finished, findings: list[str], regression: Regression) -> Observed:
    if finished.code == _SKIPPED:
        return Observed(_CASE, "skipped", last_lines(finished.output, 1), shows_bug=True)
    if not finished.code and not findings:
        return Observed(_CASE, "passed", shows_bug=True)
    output = "\n".join([finished.output, *findings])
    declared = fits(regression.fails_with, output)
    if is_fault_text(output) or (finished.code == _ABORTED and not declared):
        return Observed(_CASE, "error", last_lines(output), shows_bug=True)
    line = next((line for line in output.splitlines() if re.search(regression.fails_with or "", line)), None)
    return Observed(_CASE, "failed", line or last_lines(output), shows_bug=True, for_declared_reason=declared)


def _read_report(attempt: Attempt, finished: Finished, stage: Stage, regression: Regression, files: list[Path]) -> None:
    try:
        attempt.cases = read_junit(files, regression)
    except (ParseError, OSError, ValueError, LookupError) as error:
        attempt.fault = f"{regression.junit} is not a JUnit report: {error}"
        return
    failed = attempt.having("failed", "error")
    if not attempt.cases:
        attempt.fault = describe_ending(
            finished, f"no test is in {regression.junit}; the command", stage.options.time_limit
        )
    elif finished.code and not failed:
        attempt.fault = describe_ending(finished, "no test failed, yet the command", stage.options.time_limit)
    elif attempt.sanitizer is not None and not failed:
        message = "; ".join(attempt.sanitizer)
        outcome = Observed(SANITIZER_CASE, "failed", message, None, fits(regression.fails_with, message))
        attempt.cases.append(outcome if message else Observed(SANITIZER_CASE, "passed"))
