"""The things that the tool asks of the fork's interpreter."""

from __future__ import annotations

import importlib
import importlib.util
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from backport_harness.device import describe_device, prepare_device
from backport_harness.fork import open_fork
from backport_harness.report import Report
from backport_harness.settings import Settings
from backport_harness.tracing import LineTracer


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
