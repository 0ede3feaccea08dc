"""Regressions of kind `harness`: a patch set's tests on the fork's definitions, loaded on demand."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.classify import classify
from backport.prove.options import ProveOptions
from backport.prove.portable import make_portable
from backport.prove.scratch import split_overlay
from backport.prove.sessions import run_pytest
from backport.prove.stage import Session, Stage, open_stage
from backport.prove.warm import Run, WarmInterpreter, warm_interpreter

_NO_ADAPTER = "no adapter says how to call this tree's code: choose one with --adapter, or see `backport adapter init`"
_ALWAYS_NEEDED = (
    "numpy",
    "torch",
    "triton",
    "triton.runtime.interpreter",
    "triton.experimental.gluon",
    "pytest",
    "backport_harness.plugin",
)


class HarnessRunner(Struct, frozen=True):
    """Runs the regression that lies in `folder`."""

    stage: Stage
    adapter: Adapter
    regression: Regression
    folder: Path
    warm: WarmInterpreter

    def run(self, tree: Tree, *, only: Collection[str] | None = None, trace: Sequence[str] = ()) -> Attempt:
        """`only` holds ids of cases, and `trace` the files whose lines are recorded."""
        if not self.adapter.packages:
            return Attempt(fault=_NO_ADAPTER)
        run = self._describe(tree, only, trace)
        return self._finish(tree, run, *self._sessions(run))

    def run_both(self, before: Tree, after: Tree, trace: Sequence[str]) -> tuple[Attempt, Attempt]:
        """The two runs share nothing that they write, so they go side by side."""
        if not self.adapter.packages:
            return Attempt(fault=_NO_ADAPTER), Attempt(fault=_NO_ADAPTER)
        red, green = self._describe(before, None, ()), self._describe(after, None, trace)
        first_of_red, first_of_green = self._sessions(red, green)
        return self._finish(before, red, first_of_red), self._finish(after, green, first_of_green)

    def _describe(self, tree: Tree, only: Collection[str] | None, trace: Sequence[str]) -> Run:
        fields = {
            "settings": self.stage.settings(self.adapter, tree),
            "arguments": ["-q", "--tb=line", *(f"./{test}" for test in self.regression.tests)],
            "only": None if only is None else list(only),
            "trace": list(trace),
        }
        return Run("regression", fields, self.stage.copy(self.folder), {})

    def _sessions(self, *runs: Run) -> list[Session]:
        if self.stage.options.sanitize:
            return [self.stage.run(run.job, run.fields, run.folder) for run in runs]
        return self.warm.run(self.stage, *runs)

    def _finish(self, tree: Tree, run: Run, first: Session) -> Attempt:
        """After a crash in the `first` session, further ones run the remaining cases."""
        attempt = run_pytest(
            lambda done: self._sessions(replace(run, fields={**run.fields, "done": done}))[0] if done else first,
            lambda case: classify(case, self.regression),
        )
        device, tests = self.stage.options.device, self.regression.tests
        attempt.command = ["python", "-m", "backport_harness", "--device", device, *tests]
        if not attempt.fault and not attempt.loaded and attempt.having("passed") and not attempt.having("error"):
            attempt.fault = "the regression loaded none of the target's files"
        make_portable(attempt, split_overlay(tree)[0].folder)
        return attempt


@contextlib.contextmanager
def open_harness_runner(
    stage: Stage, adapter: Adapter, regression: Regression, folder: Path
) -> Iterator[HarnessRunner]:
    with _warmed_up(stage, adapter) as warm:
        yield HarnessRunner(stage, adapter, regression, folder, warm)


def warm_up(adapter: Adapter, options: ProveOptions) -> None:
    """Starts the interpreter that a later regression will use, and returns while it is still importing."""
    with open_stage(options) as stage, _warmed_up(stage, adapter):
        pass


@contextlib.contextmanager
def _warmed_up(stage: Stage, adapter: Adapter) -> Iterator[WarmInterpreter]:
    """A process that has touched a GPU cannot be forked, so only runs on a CPU have their imports done ahead."""
    on_cpu = stage.options.device == "cpu"
    # Red and green run side by side, and torch's idle threads would spin on the core that the other one needs.
    variables = {"TRITON_INTERPRET": str(int(on_cpu)), "OMP_WAIT_POLICY": "PASSIVE"}
    with warm_interpreter(stage, variables, adapter.packages if on_cpu else None) as warm:
        if on_cpu and adapter.packages:
            warm.preload(stage, _ALWAYS_NEEDED)
        yield warm
