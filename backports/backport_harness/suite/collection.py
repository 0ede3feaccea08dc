"""The pytest plugin that picks a fix's own tests out of their files."""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from backport_harness.failures import describe_failure
from backport_harness.plugin import Reporter
from backport_harness.suite.missing_names import MissingNames

# The package `parameterized` makes test_x_0_name and test_x_1_name out of test_x.
_GENERATED_ENDING = re.compile(r"_\d+(?=_|$)")


class Collection:
    """`selected` gives a file's tests as `function`, `Class` or `Class.method`. Other files run whole."""

    def __init__(
        self,
        reporter: Reporter,
        tests: Sequence[str],
        selected: Mapping[str, Sequence[str]],
        placeholders: MissingNames,
    ) -> None:
        self.reporter = reporter
        self.tests = tests
        self.selected = selected
        self.placeholders = placeholders

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        """pytest stops without a report when a conftest.py does not load, so each test file gets that failure."""
        # Importing an engine makes millions of objects that stay, and looking them over again and again is slow.
        gc.disable()
        outcome = yield
        if outcome.excinfo:
            details = describe_failure(outcome.excinfo[1], self.reporter.tree)
            for test in self.tests:
                self.reporter.not_collected(test.partition("::")[0], "failed", details)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._is_selected(item)]

    def pytest_collection_finish(self) -> None:
        self.placeholders.withdraw()
        gc.freeze()
        gc.enable()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if isinstance(collector, pytest.Module):
            _forget_namesake(collector.path)
            self.reporter.tracer.start()
        yield

    def _is_selected(self, item: pytest.Item) -> bool:
        wanted = self.selected.get(item.nodeid.partition("::")[0])
        if wanted is None:
            return True
        name = getattr(item, "originalname", item.name)
        functions = [name, *(name[: ending.start()] for ending in _GENERATED_ENDING.finditer(name))]
        # A test class may get its tests from a mixin, and may lie inside another class.
        owners = [node.obj for node in item.listchain() if isinstance(node, pytest.Class)]
        classes = [ancestor.__name__ for owner in owners for ancestor in owner.__mro__]
        methods = [f"{owner}.{function}" for owner in classes for function in functions]
        return not set(wanted).isdisjoint([*classes, *methods] if owners else functions)


def _forget_namesake(file: Path) -> None:
    """pytest refuses a second test file of the same name, which a project that runs each file alone may well have."""
    earlier = getattr(sys.modules.get(file.stem), "__file__", None)
    if earlier and Path(earlier) != file and Path(earlier).is_relative_to(Path.cwd()):
        del sys.modules[file.stem]
