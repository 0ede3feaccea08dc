"""The things that the tool asks of the fork's interpreter."""

from __future__ import annotations

import importlib
import importlib.util
import os
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from backport_harness.device import describe_device, prepare_device
from backport_harness.errors import HarnessFault
from backport_harness.fork import open_fork
from backport_harness.report import Report, describe_error
from backport_harness.settings import Settings
from backport_harness.tracing import LineTracer

_EXTRA = ("torch", "triton", "numpy", "pytest")


def regression(
    report: Report,
    settings: dict[str, Any],
    arguments: list[str],
    done: Collection[str] = (),
    only: Collection[str] | None = None,
    trace: Collection[str] = (),
) -> int:
    """A patch set's own tests, on definitions that are loaded on demand. `trace` names files of the tree."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    import pytest

    from backport_harness.plugin import Reporter, fork_fixture

    given = Settings(**settings)
    fork = open_fork(given)
    report.emit("started", **describe_device(fork.device))
    tracer = LineTracer({os.path.realpath(given.overlay.get(path) or Path(given.folder, path)): path for path in trace})
    tracer.start()
    reporter = Reporter(report, tracer, fork.device, done, only)
    isolated = ["-c", os.devnull, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider", "--strict-markers"]
    return int(pytest.main([*isolated, *arguments], plugins=[fork_fixture(fork), reporter]))


def call(report: Report, settings: dict[str, Any], entry: str, arguments: dict[str, Any]) -> object:
    fork = open_fork(Settings(**settings))
    report.emit("started", **describe_device(fork.device))
    module, _, function = entry.partition(":")
    return getattr(importlib.import_module(module), function)(fork, **arguments)


def probe_device(report: Report, device: str) -> None:
    prepare_device(device)
    report.emit("started", **describe_device(device))


_JOBS: dict[str, tuple[Callable[..., object], tuple[str, ...]]] = {
    "regression": (regression, _EXTRA),
    "call": (call, ("torch", "triton", "numpy")),
    "probe_device": (probe_device, ("torch",)),
}


def run_job(report: Report, name: str, fields: dict[str, Any]) -> None:
    run_reported(report, *_JOBS[name], fields)


def run_reported(report: Report, job: Callable[..., object], needs: Collection[str], fields: dict[str, Any]) -> None:
    """Runs a job if Python has the modules that it `needs`, and reports how it ended."""
    if missing := [module for module in needs if importlib.util.find_spec(module) is None]:
        report.emit("missing", modules=missing)
        return
    try:
        report.end(job(report, **fields))
    except Exception as error:
        traceback.print_exc()
        report.emit("fault", message=str(error) if isinstance(error, HarnessFault) else describe_error(error))
