"""Regressions of kind `harness`: a patch set's tests on the fork's definitions, loaded on demand."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt
from backport.model.tree import Tree
from backport.prove.sessions import run_pytest
from backport.prove.stage import Stage
from backport.system.process import stop_all


def run_harnessed(
    stage: Stage, regression: Regression, folder: Path, adapter: Adapter, trees: Sequence[Tree]
) -> list[Attempt]:
    """One attempt for each tree. They share nothing that they write, so they run side by side."""
    if not adapter.packages:
        fault = (
            "no adapter says how to call this tree's code: choose one with --adapter, or see `backport adapter init`"
        )
        return [Attempt(fault=fault) for _ in trees]

    def run(settings: dict[str, object]) -> Attempt:
        fields = {"settings": settings, "arguments": ["-q", "--tb=short", *(f"./{test}" for test in regression.tests)]}
        attempt = run_pytest(stage, regression, "regression", fields, stage.copy(folder))
        attempt.command = ["python", "-m", "backport_harness", "--device", stage.options.device, *regression.tests]
        if not attempt.fault and not attempt.loaded and attempt.having("passed"):
            attempt.fault = "the regression loaded none of the target's files"
        return attempt

    prepared = [stage.settings(adapter, tree) for tree in trees]
    with ThreadPoolExecutor(len(trees)) as pool:
        try:
            return list(pool.map(run, prepared))
        except KeyboardInterrupt:
            stop_all()
            raise
