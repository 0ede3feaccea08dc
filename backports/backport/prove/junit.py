"""Reads the JUnit XML of a regression's command."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from backport.formats.regression import Regression
from backport.model.attempt import Observed
from backport.prove.classify import fits, is_fault_text, shows_bug

# CTest and Catch2 file a crash or a time-out as a failure, with one of these as the message.
_NOT_A_FAILURE = re.compile(r"(?i:segfault|timeout|illegal|bus error|numerical|not run|subprocess killed)$|SIG[A-Z]+\b")


def read_junit(files: Iterable[Path], regression: Regression) -> list[Observed]:
    """Raises ElementTree.ParseError. Ids that occur twice are numbered."""
    seen: Counter[str] = Counter()
    cases = []
    for element in _test_cases(files):
        name, group = element.get("name", ""), element.get("classname", "")
        case_id = f"{group}.{name}" if group and group != name else name
        meant = shows_bug(regression, case_id)
        seen[case_id] += 1
        cases.append(
            _observe(element, f"{case_id} ({seen[case_id]})" if seen[case_id] > 1 else case_id, meant, regression)
        )
    return cases


def _test_cases(files: Iterable[Path]) -> Iterator[ElementTree.Element]:
    for file in files:
        yield from ElementTree.parse(file).iter("testcase")


def _observe(element: ElementTree.Element, case_id: str, meant: bool | None, regression: Regression) -> Observed:
    if errors := element.findall("error"):
        return Observed(case_id, "error", _text(errors), meant)
    if failures := element.findall("failure"):
        message = _text([*failures, *element.findall("system-out"), *element.findall("system-err")])
        if is_fault_text(message) or any(_NOT_A_FAILURE.match(failure.get("message", "")) for failure in failures):
            return Observed(case_id, "error", message, meant)
        return Observed(case_id, "failed", message, meant, fits(regression.fails_with, message))
    if element.get("status") in ("fail", "failed"):
        return Observed(case_id, "error", "the report says that it failed, and not why", meant)
    if (skips := element.findall("skipped")) or element.get("status") in ("notrun", "disabled", "skipped"):
        return Observed(case_id, "skipped", _text(skips) or "not run", meant)
    return Observed(case_id, "passed", "", meant)


def _text(elements: list[ElementTree.Element]) -> str:
    parts = (part.strip() for element in elements for part in (element.get("message", ""), element.text or ""))
    return "\n".join(dict.fromkeys(filter(None, parts)))
