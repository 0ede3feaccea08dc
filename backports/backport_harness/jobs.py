"""The things that the tool asks of the fork's interpreter."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backport_harness.copies import ScratchFirst
from backport_harness.device import describe_device, prepare_device
from backport_harness.errors import HarnessFault
from backport_harness.fork import open_fork
from backport_harness.report import Report, describe_error
from backport_harness.settings import Settings

_EXTRA = ("torch", "triton", "numpy", "pytest")


def regression(report: Report, settings: dict[str, Any], arguments: list[str], done: list[str]) -> int:
    """A patch set's own tests, on definitions that are loaded on demand."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    import pytest

    from backport_harness.plugin import Reporter, fork_fixture

    fork = open_fork(Settings(**settings))
    report.emit("started", **describe_device(fork.device))
    isolated = ["-c", os.devnull, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider", "--strict-markers"]
    return int(pytest.main([*isolated, *arguments], plugins=[fork_fixture(fork), Reporter(report, fork.device, done)]))


def own_tests(report: Report, homes: dict[str, str], device: str, arguments: list[str], done: list[str]) -> int:
    """Tests inside a scratch copy of the fork, which is the current folder."""
    import pytest

    from backport_harness.plugin import Reporter

    scratch = Path.cwd().resolve()
    finder = ScratchFirst(homes)
    sys.meta_path.insert(0, finder)
    code = int(pytest.main(arguments, plugins=[Reporter(report, device, done)]))
    finder.account(scratch)
    report.emit("started", **describe_device(device))
    return code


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
    "own_tests": (own_tests, ("pytest",)),
    "call": (call, ("torch", "triton", "numpy")),
    "probe_device": (probe_device, ("torch",)),
}


def run_job(report: Report, name: str, fields: dict[str, Any]) -> None:
    job, needs = _JOBS[name]
    if missing := [module for module in needs if importlib.util.find_spec(module) is None]:
        report.emit("missing", modules=missing)
        return
    try:
        report.end(job(report, **fields))
    except Exception as error:
        traceback.print_exc()
        report.emit("fault", message=str(error) if isinstance(error, HarnessFault) else describe_error(error))
