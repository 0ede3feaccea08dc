"""Regressions of kind `harness`: a patch set's tests on the fork's definitions, loaded on demand."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt
from backport.model.tree import Tree
from backport.prove.classify import classify
from backport.prove.portable import make_portable
from backport.prove.scratch import split_overlay
from backport.prove.sessions import run_pytest
from backport.prove.stage import Stage
from backport.system.process import stop_all

_NO_ADAPTER = "no adapter says how to call this tree's code: choose one with --adapter, or see `backport adapter init`"


@dataclass(frozen=True)
class HarnessRunner:
    """Runs the regression that lies in `folder`."""

    stage: Stage
    adapter: Adapter
    regression: Regression
    folder: Path

    def run(self, tree: Tree, *, only: Collection[str] | None = None, trace: Sequence[str] = ()) -> Attempt:
        """`only` holds ids of cases, and `trace` the files whose lines are recorded."""
        return self._run(tree, self.stage.settings(self.adapter, tree), only, trace)

    def run_both(self, before: Tree, after: Tree, trace: Sequence[str]) -> tuple[Attempt, Attempt]:
        """The two runs share nothing that they write, so they go side by side."""
        settings = [self.stage.settings(self.adapter, tree) for tree in (before, after)]
        with ThreadPoolExecutor(2) as pool:
            red = pool.submit(self._run, before, settings[0], None, ())
            green = pool.submit(self._run, after, settings[1], None, trace)
            try:
                return red.result(), green.result()
            except KeyboardInterrupt:
                stop_all()
                raise

    def _run(
        self, tree: Tree, settings: dict[str, object], only: Collection[str] | None, trace: Sequence[str]
    ) -> Attempt:
        if not self.adapter.packages:
            return Attempt(fault=_NO_ADAPTER)
        tests, copy = self.regression.tests, self.stage.copy(self.folder)
        fields = {
            "settings": settings,
            "arguments": ["-q", "--tb=short", *(f"./{test}" for test in tests)],
            "only": None if only is None else list(only),
            "trace": list(trace),
        }
        attempt = run_pytest(
            lambda done: self.stage.run("regression", {**fields, "done": done}, copy),
            lambda case: classify(case, self.regression),
        )
        attempt.command = ["python", "-m", "backport_harness", "--device", self.stage.options.device, *tests]
        if not attempt.fault and not attempt.loaded and attempt.having("passed") and not attempt.having("error"):
            attempt.fault = "the regression loaded none of the target's files"
        make_portable(attempt, split_overlay(tree)[0].folder)
        return attempt
