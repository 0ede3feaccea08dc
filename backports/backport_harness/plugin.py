"""The pytest plugin. It reports what each case did and declared; the tool draws the verdict."""

from __future__ import annotations

from collections.abc import Collection, Generator
from types import ModuleType
from typing import Any

import pytest

from backport_harness.device import device_fault
from backport_harness.fork import Fork
from backport_harness.report import Report, cause_names, describe_error, type_names

MARKER = "shows_bug(raises=AssertionError, match=None): without the fix, this test fails with this error"


def fork_fixture(opened: Fork) -> ModuleType:
    """A plugin with the fixture `fork`."""
    plugin = ModuleType("backport_fork")
    vars(plugin)["fork"] = pytest.fixture(lambda: opened, scope="session", name="fork")
    return plugin


class Reporter:
    """After a CUDA fault it ends the session. The tool starts another, which leaves out the cases that are `done`."""

    def __init__(self, report: Report, device: str = "cpu", done: Collection[str] = ()) -> None:
        self.report = report
        self.device = device
        self.done = done
        self.findings: dict[str, dict[str, object]] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        # A fork's own options may ask for workers, or for a stop at the first failure.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", MARKER)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and report.nodeid not in self.done:
            message = _skip_reason(report) if report.skipped else _last_error(report.longreprtext)
            self.report.emit("case", id=report.nodeid, outcome=report.outcome, phase="collection", message=message)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.done]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.report.emit("collected", ids=[item.nodeid for item in session.items])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.report.emit("begun", id=item.nodeid, declared=_declaration(item))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        if report.skipped:
            self.findings.setdefault(item.nodeid, {"outcome": "skipped", "message": _skip_reason(report)})
        elif report.failed:
            self.findings.setdefault(item.nodeid, {"outcome": "failed", "phase": call.when, **_error(call, report)})
        if call.when != "teardown":
            return
        finding = self.findings.pop(item.nodeid, {"outcome": "passed"})
        if fault := device_fault(self.device):
            finding["device_fault"] = item.session.shouldstop = fault
        self.report.emit("case", id=item.nodeid, declared=_declaration(item), **finding)
        if fault:
            self.report.abandon()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Sub-tests are reported without passing through the hook above.
        if report.failed and hasattr(report, "context"):
            self.findings.setdefault(report.nodeid, {"outcome": "failed", "message": _last_error(report.longreprtext)})


def _declaration(item: pytest.Item) -> dict[str, object] | None:
    marker = item.get_closest_marker("shows_bug")
    return _reason(*marker.args, **marker.kwargs) if marker else None


def _reason(raises: type | tuple[type, ...] = AssertionError, match: str | None = None) -> dict[str, object]:
    return {"raises": [kind.__name__ for kind in (raises if isinstance(raises, tuple) else (raises,))], "match": match}


def _error(call: pytest.CallInfo[None], report: pytest.TestReport) -> dict[str, object]:
    error = call.excinfo.value if call.excinfo else None
    # unittest's failures reach the report and not the call.
    if error is None:
        return {"message": _last_error(report.longreprtext)}
    return {"message": describe_error(error), "types": type_names(error), "causes": cause_names(error)}


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"expected to fail {getattr(report, 'wasxfail', '')}".strip()


def _last_error(text: str) -> str:
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return marked[-1] if marked else text.strip().rpartition("\n")[2]
