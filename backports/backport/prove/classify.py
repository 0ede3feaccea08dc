"""Tells a test that failed from one that could not run, and says whether it failed for its declared reason."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping, Sequence

from backport.formats.regression import Regression
from backport.model.attempt import Line, Observed
from backport.model.values import replace
from backport.prove.events import Reason, Reported
from backport.prove.portable import portable

_NEVER_RED = (
    "AttributeError",
    "CompilationError",
    "HarnessFault",
    "ImportError",
    "InterpreterError",
    "MemoryError",
    "ModuleNotFoundError",
    "NameError",
    "OutOfMemoryError",
    "SyntaxError",
    "TimeoutError",
    "TimeoutExpired",
)
# UnboundLocalError is a NameError by descent, and a plain bug by nature.
_EXEMPT = "UnboundLocalError"
# The same faults in text: a command's output, a JUnit message, or what a test relays from a subprocess.
_NEVER_RED_TEXT = re.compile(
    rf"\b(?:{'|'.join(_NEVER_RED)}):"
    r"|\bTypeError: .*(?:unexpected keyword argument|required \S+ argument|positional arguments? but)"
    r"|\bFailed: Timeout\b|\bSegmentation fault\b|\b(?:Fatal Python error|error while loading shared libraries):"
    r"|^\S+:\d+:\d+: (?:fatal )?error: |^\S+\(\d+\): error: identifier|\bundefined reference to\b",
    re.MULTILINE,
)
# What differs between two runs of one failure: addresses, ports, process and object ids, and the place.
_VARYING = re.compile(
    r"0x[0-9a-f]+|\b[0-9a-f-]{32,}\b|(?:(?<=id=')|(?<=pid[ =])|(?<=port[ =])|(?<=\w:))\d{4,}| \(\S+:\d+\)$"
)
_ASSERTIONS = frozenset({"AssertionError", "Failed"})


def is_fault_text(text: str) -> bool:
    return _NEVER_RED_TEXT.search(text) is not None


def shows_bug(regression: Regression, case_id: str) -> bool | None:
    """A pattern fits a test's whole id, or its last parts, with or without the parameters in brackets."""
    if not regression.shows_bug:
        return None
    plain = case_id.partition("[")[0]
    starts = [0, *(mark.end() for mark in re.finditer(r"::|[./]", plain))]
    names = [name[start:] for name in (case_id, plain) for start in starts]
    return any(
        name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names for pattern in regression.shows_bug
    )


def fits(pattern: str | None, message: str) -> bool:
    try:
        return re.search(pattern or "", message, re.MULTILINE) is not None
    except re.error:
        return False


def observed(case: Reported) -> Observed:
    """What can be said of a case that pytest ran without knowing what it was meant to do."""
    first_line = portable(case.message).partition("\n")[0]
    return Observed(
        case.id,
        case.outcome,
        case.device_fault or case.message,
        collected=case.phase != "collection",
        lacked=frozenset(case.lacked),
        signature=case.ended or _VARYING.sub("", first_line),
        lines=traced_lines(case.lines),
        started_processes=case.started_processes,
    )


def traced_lines(lines: Mapping[str, Sequence[int]]) -> frozenset[Line]:
    return frozenset((path, number) for path, numbers in lines.items() for number in numbers)


def classify(case: Reported, regression: Regression) -> Observed:
    """A case of a regression that declares how it fails."""
    is_harness = regression.kind == "harness"
    meant = True if case.declared else False if is_harness else shows_bug(regression, case.id)
    seen = replace(observed(case), shows_bug=meant)
    if case.device_fault or case.ended:
        return replace(seen, outcome="error")
    if case.outcome != "failed":
        return seen

    types = set(case.types) | (_ASSERTIONS if _ASSERTIONS.intersection(case.types) else set())
    reason = case.declared or Reason(match=regression.fails_with)
    declared = (not reason.raises or not types.isdisjoint(reason.raises)) and fits(reason.match, case.message)
    names = set() if _EXEMPT in case.types else {*case.types, *case.causes}
    is_fault = case.phase != "call" or not names.isdisjoint(_NEVER_RED) or is_fault_text(case.message)
    # Behind a bridge, an exception that nobody announced is likelier the bridge's fault than the fork's.
    is_surprise = is_harness and types.isdisjoint(_ASSERTIONS) and not (case.declared and declared)
    if is_fault or is_surprise:
        return replace(seen, outcome="error")
    return replace(seen, for_declared_reason=declared)
