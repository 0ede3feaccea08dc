"""Runs a fix's regression on the target's own code, before anything is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from backport.adapt.paths import fork_path
from backport.errors import EnvironmentFault
from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt
from backport.model.fix import Fix
from backport.model.tree import Files, Overlay, Tree
from backport.prove import verdict
from backport.prove.copied import run_copied
from backport.prove.devices import require_device
from backport.prove.harnessed import run_harnessed
from backport.prove.leave import added_files
from backport.prove.options import ProveOptions
from backport.prove.portable import make_portable
from backport.prove.scratch import split_overlay
from backport.prove.stage import open_stage
from backport.prove.upstream import UpstreamTests, is_test_path, set_aside, upstream_tests
from backport.result import Proof

__all__ = ["confirm", "prove", "require_device"]

_CANNOT_RUN = "the commit's own tests cannot run here"


@dataclass(frozen=True)
class _Trial:
    """`trees` are the one without the fix, if there is one, and the one with it. `subjects` are the fix's files."""

    regression: Regression
    trees: list[Tree]
    subjects: list[str]
    upstream: UpstreamTests | None = None


def prove(fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Proof:
    """Red on `before`, then green with `files` laid over it."""
    return _run(fix, adapter, [before, Overlay(before, files)], files, options)


def confirm(fix: Fix, adapter: Adapter, tree: Tree, options: ProveOptions) -> Proof:
    """Green on a tree that has the fix."""
    return _run(fix, adapter, [tree], {}, options)


def _run(fix: Fix, adapter: Adapter, trees: list[Tree], files: Files, options: ProveOptions) -> Proof:
    require_device(options)
    regression = fix.spec.regression
    if regression is None:
        return Proof(verdict="unverified", reason="the fix has no regression test")
    trial = _prepare(fix, regression, adapter, trees, files)
    if trial.upstream and not trial.upstream.tests:
        return Proof(verdict="unverified", reason=f"{_CANNOT_RUN}: neither the fork nor the fix holds their files")
    options.progress(f"{fix.label}: running the regression {'without and ' * (len(trees) > 1)}with the fix")
    try:
        attempts = _attempts(trial, fix, adapter, replace(options, timeout=options.timeout or regression.timeout))
    except EnvironmentFault as fault:
        if not trial.upstream:
            raise
        return Proof(verdict="unverified", reason=f"{_CANNOT_RUN}: {fault}")
    for attempt in attempts:
        make_portable(attempt, split_overlay(trees[0])[0].folder)
    return _conclude(trial, attempts[0] if len(attempts) > 1 else None, attempts[-1])


def _prepare(fix: Fix, regression: Regression, adapter: Adapter, trees: list[Tree], files: Files) -> _Trial:
    """Both trees get the same tests, even where it is the fix that brings them."""
    changed = list(files) or [fork_path(file.path, adapter) for change in fix.changes for file in change.files]
    if regression.kind == "harness":
        return _Trial(regression, trees, changed)
    upstream = upstream_tests(fix, adapter, trees[-1], files) if regression.from_upstream else None
    if upstream and upstream.tests:
        regression = msgspec.structs.replace(regression, tests=upstream.tests)
    named = {test.partition("::")[0] for test in regression.tests}
    tests = {path: file for path, file in files.items() if file and (is_test_path(path) or path in named)}
    tests |= {**(upstream.files if upstream else {}), **added_files(fix)}
    subjects = [path for path in changed if path not in tests and not is_test_path(path)]
    return _Trial(regression, [Overlay(tree, tests) for tree in trees], subjects, upstream)


def _attempts(trial: _Trial, fix: Fix, adapter: Adapter, options: ProveOptions) -> list[Attempt]:
    with open_stage(options) as stage:
        if trial.regression.kind == "harness":
            assert fix.folder, "a harness regression lies in a patch set's folder"
            return run_harnessed(stage, trial.regression, fix.folder, adapter, trial.trees)
        # One after the other: side by side, a test could fail for a port or a GPU that its twin holds, and look red.
        return [run_copied(stage, trial.regression, adapter, tree, trial.subjects) for tree in trial.trees]


def _conclude(trial: _Trial, red: Attempt | None, green: Attempt) -> Proof:
    idle = set_aside(trial.upstream, red, green) if trial.upstream else None
    verdict.settle_roles(red, green)
    outcome, reason = verdict.judge(red, green) if red else verdict.judge_green(green)
    if trial.upstream and idle and outcome in ("not-red", "unverified", "passes") and not green.missing:
        touched_passed = not red and any(map(trial.upstream.is_touched, green.having("passed")))
        outcome, reason = (outcome, reason) if touched_passed else ("error", idle)

    unloaded = _unloaded(trial, green)
    if outcome in ("proven", "passes", "not-red", "still-red") and unloaded and unloaded == _changed_code(trial):
        never = f"the regression never loaded the changed code ({', '.join(unloaded[:3])})"
        outcome, reason = ("error", never) if outcome in ("proven", "passes") else (outcome, f"{reason}; {never}")
    if trial.upstream and outcome == "error":
        outcome, reason = "unverified", f"{_CANNOT_RUN}: {reason}"

    notes = [*trial.regression.not_tested, *verdict.limits(red, green)]
    if green.having("passed"):
        notes += [f"{path}: it is changed, and the regression does not load it" for path in unloaded]
    return Proof(
        verdict=outcome,
        reason=reason,
        red=red.as_run() if red and not red.missing else None,
        green=None if green.missing else green.as_run(),
        device=green.device,
        versions=green.versions,
        not_tested=list(dict.fromkeys(notes)),
    )


def _changed_code(trial: _Trial) -> Sequence[str]:
    """Without documentation and what is deleted, which nothing can load."""
    code = (path for path in trial.subjects if not path.endswith((".md", ".rst", ".txt")) and not is_test_path(path))
    return [path for path in code if trial.trees[-1].read(path)]


def _unloaded(trial: _Trial, green: Attempt) -> list[str]:
    """A command may run a Python file as a script, which leaves no trace, so nothing is claimed of one."""
    if trial.regression.kind == "command":
        return []
    return [path for path in _changed_code(trial) if path.endswith(".py") and path not in green.loaded]
