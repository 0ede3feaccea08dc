"""An interpreter that imports the installed packages once, and forks for each run of the tests.

It never imports the tree's own code. It reads one order a line from standard input, and answers each with a line.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import inspect
import json
import os
import runpy
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from importlib.abc import MetaPathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from backport_harness.unbuilt import prepare_libraries

_POLL_SECONDS = 0.005


class _OwnCode(BaseException):
    """An installed package tried to import the tree's code. No `except ImportError` may hide that."""


class _KeepOut(MetaPathFinder):
    def __init__(self, packages: Collection[str]) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in self.packages:
            raise _OwnCode(name)


def serve(run_job_file: Callable[[str], None], supervisor_file: str) -> None:
    supervisor = runpy.run_path(supervisor_file)
    supervisor["adopt_orphans"]()
    orders, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def in_child(job: str) -> None:
        os.close(orders.fileno())
        os.close(answers.fileno())
        run_job_file(job)

    for line in orders:
        order = json.loads(line)
        codes: list[int | None] = []
        if "preload" in order:
            _preload(order["preload"], order["own"])
        else:
            children = [_Child(run, in_child) for run in order["runs"]]
            while [child for child in children if child.is_running()]:
                time.sleep(_POLL_SECONDS)
            codes = [child.code for child in children]
            for child in children:
                # A server that one run leaves behind must not answer the next.
                supervisor["end_all"](child.pid)
        print(json.dumps(codes), file=answers, flush=True)


def _preload(modules: Sequence[str], own: Collection[str]) -> None:
    prepare_libraries()
    guard = _KeepOut(set(own))
    sys.meta_path.insert(0, guard)
    gc.disable()
    for name in modules:
        # The run that needs the module will meet the same error, and report it.
        with contextlib.suppress(Exception, SystemExit, _OwnCode):
            importlib.import_module(name)
    sys.meta_path.remove(guard)
    # torch asks this when an operator is registered, and the first answer looks up every module's file.
    with contextlib.suppress(Exception):
        inspect.getmodule(_preload.__code__)
    # Engines collect garbage after each test, which would walk through all of these objects.
    gc.freeze()
    gc.enable()
    sys.stdout.flush()


def _run(order: dict[str, Any], run_job_file: Callable[[str], None]) -> NoReturn:
    try:
        os.setsid()
        output = os.open(order["output"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(order["folder"])
        os.environ.update(order["env"])
        sys.path[:0] = [*order["env"]["PYTHONPATH"].split(os.pathsep), order["folder"]]
        tempfile.tempdir = None
        importlib.invalidate_caches()
        run_job_file(order["job"])
        sys.stdout.flush()
    finally:
        os._exit(0)


class _Child:
    """One run. `code` is its exit code as a shell gives it, or None if one test or another step ran past its limit."""

    def __init__(self, order: dict[str, Any], run_job_file: Callable[[str], None]) -> None:
        self.pid = os.fork() or _run(order, run_job_file)
        self.code: int | None = None
        self._order = order
        self._read = 0
        self._seconds_left: float = order["step_limit"]
        self._checked = time.monotonic()

    def is_running(self) -> bool:
        if self.code is not None or self._seconds_left <= 0:
            return False
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            self.code = code if code >= 0 else 128 - code
            return False
        earlier, self._checked = self._checked, time.monotonic()
        self._seconds_left -= (self._checked - earlier) / (_slowdown() if self._order["allow_for_load"] else 1)
        report = Path(self._order["report"])
        if report.exists() and report.stat().st_size > self._read:
            with report.open("rb") as stream:
                stream.seek(self._read)
                in_test = stream.readlines()[-1].startswith(b'{"event": "begun"')
                self._read = stream.tell()
            self._seconds_left = self._order["test_limit" if in_test else "step_limit"]
        if self._seconds_left <= 0:
            os.kill(self.pid, signal.SIGKILL)
        return self._seconds_left > 0


def _slowdown() -> float:
    """How many times longer a test takes now than on an idle machine."""
    return max(1, os.getloadavg()[0] / (os.cpu_count() or 1))
