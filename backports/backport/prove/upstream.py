"""The tests that came with an upstream commit. They declare nothing, and were not written for this machine."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace

from backport.adapt.paths import fork_path
from backport.adapt.rewrite import adapt
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt, Observed
from backport.model.fix import Fix
from backport.model.tree import File, Files, Tree

_TEST_PATH = re.compile(r"^(?:[^/]+/)?tests?/|(?:^|/)(?:tests/|test_[^/]*\.py$|[^/]*_test\.py$|conftest\.py$)")
# What a test says when it needs a GPU, the network or a model that this machine lacks.
_NEEDS_MORE = re.compile(
    r"not compiled with|no NVIDIA driver|No (?:CUDA|HIP) GPUs|CUDA (?:is )?not available|infer device type"
    r"|active drivers|Connection(?:Refused)?Error|URLError|gaierror|OfflineMode|huggingface\.co|GatedRepo"
    r"|(?:LocalEntry|Repository)NotFound|'_OpNamespace'|Server (?:exited|failed)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class UpstreamTests:
    """`files` go into both copies. `touched` holds the file and name of each test that the commit adds or changes."""

    tests: tuple[str, ...]
    files: dict[str, File]
    touched: frozenset[tuple[str, str]]

    def is_touched(self, case: Observed) -> bool:
        path, _, rest = case.id.partition("::")
        name = rest.partition("[")[0].rpartition("::")[2]
        # With no changed test function in a file, the commit changed its data or its helpers, and so all of them.
        return (path, name) in self.touched or not rest or all(path != file for file, _ in self.touched)


def is_test_path(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def upstream_tests(fix: Fix, adapter: Adapter, after: Tree, written: Files) -> UpstreamTests:
    """The fork's version of a test file is used where it has the commit's tests, and upstream's where it does not."""
    assert fix.spec.regression
    tests = tuple(_in_fork(test, adapter) for test in fix.spec.regression.tests)
    files = {path: file for path, file in written.items() if file and is_test_path(path)}
    touched = set()
    for change in fix.changes:
        theirs = replace(change, files=tuple(file for file in change.files if is_test_path(file.path)))
        for file in adapt(theirs, adapter, after).change.files:
            if file.new_path is None or file.new is None:
                continue
            old, new = _test_functions(file.old or b""), _test_functions(file.new)
            changed = {name for name in new if old.get(name) != new[name]}
            touched |= {(file.path, name) for name in changed}
            ours = after.read(file.path)
            if file.path not in written and not (ours and _has_tests(ours, new, changed, file.new)):
                files[file.path] = File(file.new, file.new_mode)
    present = tuple(test for test in tests if (path := test.partition("::")[0]) in files or after.read(path))
    return UpstreamTests(present, files, frozenset(touched))


def _in_fork(test: str, adapter: Adapter) -> str:
    path, separator, rest = test.partition("::")
    return fork_path(path, adapter) + separator + rest


def _has_tests(ours: File, new: dict[str, str], changed: set[str], image: bytes) -> bool:
    found = _test_functions(ours.data)
    return ours.data == image or not new or (bool(changed) and all(found.get(name) == new[name] for name in changed))


def _test_functions(source: bytes) -> dict[str, str]:
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[str, str] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            found[node.name] = found.get(node.name, "") + ast.dump(node)
    return found


def set_aside(tests: UpstreamTests, red: Attempt | None, green: Attempt) -> str | None:
    """Turn the cases that say nothing here into skips, and return why if one of them is the commit's own.

    Those are the cases that cannot run, and older ones that fail with and without the fix. A case that ran without
    the fix and cannot run with it is no such case: the fix broke it.
    """
    before = {case.id: case for case in red.cases} if red else {}
    ran_before = [case.id for case in before.values() if case.outcome == "passed"]
    collected_before = [case.id for case in before.values() if case.outcome == "failed" and not _cannot_run(case)]
    reasons: dict[str, str] = {}
    for index, case in enumerate(green.cases):
        earlier = before.get(case.id) or before.get(case.id.partition("::")[0])
        # A test that failed may get further with the fix and then need more, but its file must still load.
        needs_more = "No module named" in case.message or _NEEDS_MORE.search(case.message)
        loaded = ran_before if needs_more else ran_before + collected_before
        if case.outcome == "error" and (case.id in ran_before or any(n.startswith(f"{case.id}::") for n in loaded)):
            green.cases[index] = replace(case, outcome="failed")
        elif case.id in ran_before:
            continue
        elif _cannot_run(case) or case.outcome == "skipped":
            reasons[case.id] = case.message
        elif case.outcome == "failed" and not tests.is_touched(case):
            reasons[case.id] = "an older test that fails here, whatever the fix does"
        elif case.outcome == "passed" and earlier and _cannot_run(earlier):
            green.not_tested.append(f"{earlier.id} cannot run without the fix, so it cannot show the bug")
    reasons_before = {case.id: case.message for case in before.values() if _cannot_run(case)} | reasons
    _skip(green, reasons)
    if red:
        _skip(red, reasons_before)
    idle = [case for attempt in (green, red) if attempt for case in attempt.having("skipped") if tests.is_touched(case)]
    return f"{idle[0].id}: {idle[0].message}" if idle else None


def _cannot_run(case: Observed) -> bool:
    return case.outcome == "error" or (case.outcome == "failed" and _NEEDS_MORE.search(case.message) is not None)


def _skip(attempt: Attempt, reasons: dict[str, str]) -> None:
    attempt.cases = [
        replace(case, outcome="skipped", message=reasons[case.id]) if case.id in reasons else case
        for case in attempt.cases
    ]
