"""One run of pytest in the scratch copy, which is the current folder."""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from backport_harness.device import describe_device, prepare_device
from backport_harness.ledger import LEDGER
from backport_harness.report import Report
from backport_harness.suite import lookups
from backport_harness.suite.finder import ScratchFirst
from backport_harness.suite.loading import QuickLoader
from backport_harness.suite.missing_names import MissingNames
from backport_harness.suite.requested import RequestedModules
from backport_harness.tracing import LineTracer
from backport_harness.unbuilt import install, substitutions, take_uses


def run_tests(
    report: Report,
    *,
    homes: dict[str, str],
    device: str,
    tests: list[str],
    options: list[str],
    unbuilt: dict[str, Any] | None,
    bytecode: str | None,
    selected: dict[str, list[str]],
    missing_names: dict[str, list[str]],
    check_kernels: bool,
    refuse_servers: bool,
    keep_frozen: bool,
    trace: list[str],
    done: list[str],
    only: list[str] | None,
) -> int:
    """`selected` names the tests to run in some of the files, and `trace` the files whose lines are recorded.

    With a folder for `bytecode`, the tree is imported quickly, and a changed function that only runs while an
    unchanged module is imported goes unseen. With `keep_frozen`, garbage is never looked for in what was imported.
    """
    import pytest

    from backport_harness.plugin import Reporter
    from backport_harness.suite.collection import Collection

    scratch = Path.cwd().resolve()
    requested = RequestedModules()
    if unbuilt:
        install(unbuilt, scratch, requested.note)
    if check_kernels and importlib.util.find_spec("triton") and importlib.util.find_spec("torch"):
        prepare_device(device)
    lookups.watch_network()
    if refuse_servers:
        lookups.refuse_servers()
    if keep_frozen:
        # Engines thaw everything and collect garbage after each test, which takes far longer than most tests.
        gc.unfreeze = lambda: None
    tracer = LineTracer({os.path.realpath(scratch / path): path for path in trace})
    if bytecode:
        finder = ScratchFirst(homes, lambda name, path: QuickLoader(name, path, Path(bytecode), tracer))
    else:
        finder = ScratchFirst(homes)
        tracer.start()
    placeholders = MissingNames(finder, missing_names)
    sys.meta_path[:0] = [placeholders, finder]
    reporter = Reporter(report, tracer, device, done, only, take_uses)
    collection = Collection(reporter, tests, selected, placeholders)
    code = int(pytest.main([*options, *(f"./{test}" for test in tests)], plugins=[reporter, collection]))
    tracer.stop()
    report.emit("imported", modules=requested.installed())
    finder.account(scratch)
    LEDGER.substitutions.update(substitutions())
    report.emit("started", **describe_device(device))
    return code
