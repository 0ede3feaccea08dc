"""The process that the tool starts. `--job FILE` runs one job, and `--serve` as many as the tool asks for."""

from __future__ import annotations

import importlib.util
import json
import sys
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from backport_harness.errors import HarnessFault
from backport_harness.jobs import call, probe_device, regression
from backport_harness.report import Report, describe_error
from backport_harness.suite.run import run_tests
from backport_harness.warm import serve

_JOBS: dict[str, tuple[Callable[..., object], tuple[str, ...]]] = {
    "regression": (regression, ("torch", "triton", "numpy", "pytest")),
    "suite": (run_tests, ("pytest",)),
    "call": (call, ("torch", "triton", "numpy")),
    "probe_device": (probe_device, ("torch",)),
}


def run_job_file(file: str) -> None:
    job = json.loads(Path(file).read_text(encoding="utf-8"))
    _run_reported(Report(job["report"]), *_JOBS[job["name"]], job["fields"])


def _run_reported(report: Report, job: Callable[..., object], needs: Collection[str], fields: dict[str, Any]) -> None:
    """Runs a job if Python has the modules that it `needs`, and reports how it ended."""
    if missing := [module for module in needs if importlib.util.find_spec(module) is None]:
        report.emit("missing", modules=missing)
        return
    try:
        report.end(job(report, **fields))
    except Exception as error:
        traceback.print_exc()
        report.emit("fault", message=str(error) if isinstance(error, HarnessFault) else describe_error(error))


if __name__ == "__main__":
    mode, argument = sys.argv[1:]
    if mode == "--serve":
        serve(run_job_file, supervisor_file=argument)
    else:
        run_job_file(argument)
