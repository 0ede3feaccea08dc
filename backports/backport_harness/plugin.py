"""The pytest plugin. It reports what each case did and declared; the tool draws the verdict."""

from __future__ import annotations

import gc
import os
import resource
from collections.abc import Callable, Collection, Generator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from backport_harness.device import device_fault
from backport_harness.failures import describe_failure
from backport_harness.fork import Fork
from backport_harness.ledger import LEDGER
from backport_harness.report import Report
from backport_harness.tracing import LineTracer

MARKER = "shows_bug(raises=AssertionError, match=None): without the fix, this test fails with this error"


def fork_fixture(opened: Fork) -> ModuleType:
    """A plugin with the fixture `fork`."""
    plugin = ModuleType("backport_fork")
    vars(plugin)["fork"] = pytest.fixture(lambda: opened, scope="session", name="fork")
    return plugin


class Reporter:
    """Runs the cases that are not `done`, or `only` those with these ids or in these files.

    After a CUDA fault it ends the session, and the tool starts another for the remaining cases.
    """

    def __init__(
        self,
        report: Report,
        tracer: LineTracer,
        device: str,
        done: Collection[str],
        only: Collection[str] | None,
        take_stand_in_uses: Callable[[], list[str]] = list,
    ) -> None:
        self.report = report
        self.tracer = tracer
        self.device = device
        self.done = set(done)
        self.only = None if only is None else set(only)
        self.take_stand_in_uses = take_stand_in_uses
        self.tree = Path.cwd().resolve()
        self.findings: dict[str, dict[str, object]] = {}
        self.work_of_children = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        # A fork's own options may ask for workers, or for a stop at the first failure.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
        # A test that is expected to fail and does fail has failed.
        config.option.runxfail = True
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", MARKER)

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            self.findings[node.nodeid] = describe_failure(call.excinfo.value, self.tree)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            message = _skip_reason(report) if report.skipped else _last_error(report.longreprtext)
            self.not_collected(report.nodeid, report.outcome, self.findings.pop(report.nodeid, {"message": message}))

    def not_collected(self, name: str, outcome: str, details: dict[str, object]) -> None:
        if name not in self.done:
            self.done.add(name)
            self.report.emit(
                "case", id=name, outcome=outcome, phase="collection", lacked=self._take_lacked(), **details
            )

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.done and self._is_wanted(item.nodeid)]

    def _is_wanted(self, name: str) -> bool:
        return self.only is None or name in self.only or name.partition("::")[0] in self.only

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.report.emit("traced", lines=self.tracer.take_function_lines())
        self.report.emit("collected", ids=[item.nodeid for item in session.items], lacked=self._take_lacked())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self.report.emit("begun", id=item.nodeid, declared=_declaration(item))
        self.work_of_children = _work_of_children()
        self.tracer.start()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        if call.when == "call":
            self.tracer.stop()
        report: pytest.TestReport = (yield).get_result()
        if report.skipped:
            self.findings.setdefault(item.nodeid, {"outcome": "skipped", "message": _skip_reason(report)})
        elif report.failed:
            self._note_failure(report, call.excinfo.value if call.excinfo else None)
        if call.when == "teardown":
            self._finish(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Some versions report sub-tests without passing through the hook above.
        if report.failed and hasattr(report, "context"):
            self._note_failure(report, None)

    def pytest_sessionfinish(self) -> None:
        # Every case is reported, and pytest would now collect garbage ten times over.
        if self.report.path:
            gc.freeze()

    def _note_failure(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """The first failure stands for the case, also where a sub-test was skipped before it."""
        if self.findings.get(report.nodeid, {}).get("outcome") != "failed":
            details = (
                {"message": _last_error(report.longreprtext)} if error is None else describe_failure(error, self.tree)
            )
            self.findings[report.nodeid] = {"outcome": "failed", "phase": report.when, **details}

    def _finish(self, item: pytest.Item) -> None:
        finding = self.findings.pop(item.nodeid, {"outcome": "passed"})
        if fault := device_fault(self.device):
            finding["device_fault"] = item.session.shouldstop = fault
        finding["lines"] = self.tracer.take_function_lines()
        finding["started_processes"] = _work_of_children() != self.work_of_children or _has_running_children()
        if lines := self.tracer.take_top_level_lines():
            self.report.emit("traced", lines=lines)
        self.report.emit("case", id=item.nodeid, declared=_declaration(item), lacked=self._take_lacked(), **finding)
        if fault:
            self.report.abandon()

    def _take_lacked(self) -> list[str]:
        lacked = sorted({*LEDGER.lacked, *(f"the real {name}" for name in self.take_stand_in_uses())})
        LEDGER.lacked.clear()
        return lacked


def _work_of_children() -> int:
    """A number that grows whenever a child process has ended."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_running_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has no waitid before Python 3.13.
        return False
    return True


def _declaration(item: pytest.Item) -> dict[str, object] | None:
    marker = item.get_closest_marker("shows_bug")
    return _reason(*marker.args, **marker.kwargs) if marker else None


def _reason(raises: type | tuple[type, ...] = AssertionError, match: str | None = None) -> dict[str, object]:
    return {"raises": [kind.__name__ for kind in (raises if isinstance(raises, tuple) else (raises,))], "match": match}


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""


def _last_error(text: str) -> str:
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return marked[-1] if marked else text.strip().rpartition("\n")[2]
