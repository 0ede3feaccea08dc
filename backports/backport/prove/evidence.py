"""Runs a fix's regression on the target's own code, before anything is written. It draws no conclusion."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from backport.adapt.paths import fork_path
from backport.adapt.rewrite import adapt
from backport.errors import EnvironmentFault
from backport.formats.regression import Regression
from backport.model.adapter import NO_ADAPTER, Adapter
from backport.model.attempt import Attempt, ProofEvidence
from backport.model.fix import Fix
from backport.model.roles import is_document, is_in_test_suite
from backport.model.tree import Files, Overlay, Tree
from backport.model.values import replace
from backport.prove.changed import changed_lines, lines_of_present_fix
from backport.prove.copied import CopyRunner, Suite, open_copy_runner
from backport.prove.harnessed import HarnessRunner, open_harness_runner
from backport.prove.leave import added_files
from backport.prove.options import ProveOptions
from backport.prove.prepare import advice_on_packages, describe_environment, open_stage_for
from backport.prove.stage import Stage
from backport.prove.upstream.carry import UpstreamTests, carry_tests, missing_support
from backport.prove.upstream.names import FixNames, names_of_fix


def gather_evidence(
    fix: Fix, adapter: Adapter, tree: Tree, files: Files | None, options: ProveOptions
) -> ProofEvidence:
    """Runs the regression on `tree` and with `files` laid over it. Without `files`, the tree has the fix already."""
    regression = fix.spec.regression
    assert regression
    options = replace(options, timeout=options.timeout or regression.timeout)
    options.progress(f"{fix.label}: running the regression {'without and ' * (files is not None)}with the fix")
    written = files or {}
    paths = list(written) or [fork_path(file.path, adapter, tree) for change in fix.changes for file in change.files]
    named = {test.partition("::")[0] for test in regression.tests} if regression.kind != "harness" else set()
    tests = {path: file for path, file in written.items() if file and (is_in_test_suite(path) or path in named)}
    tests |= added_files(fix)
    subjects = [path for path in code_files(paths) if path not in tests and path not in named]

    # Both sides get the same tests, even where it is the fix that brings them.
    before = None if files is None else Overlay(tree, tests)
    after = Overlay(tree, {**written, **tests})
    with open_stage_for(after, adapter, options, unbuilt=regression.from_upstream) as stage:
        if regression.kind == "harness":
            assert fix.folder, "a harness regression lies in a patch set's folder"
            with open_harness_runner(stage, adapter, regression, fix.folder) as harness:
                evidence = run_sides(harness, before, after, subjects)
        elif regression.from_upstream:
            carried = carry_tests(fix, adapter, tree, written)
            evidence = _run_upstreams_tests(stage, fix, adapter, carried, before, after, subjects)
        else:
            with open_copy_runner(stage, adapter, Suite(regression, subjects), after) as runner:
                evidence = run_sides(runner, before, after, subjects)
    if files is None:
        ours = (adapt(change, NO_ADAPTER if fix.in_fork_terms else adapter, tree).change for change in fix.changes)
        code = (file for change in ours for file in change.files if file.path in subjects)
        evidence = replace(evidence, changed=lines_of_present_fix(after, code))
    if regression.kind == "command":
        # A command may run a Python file as a script, which leaves no trace.
        changed = tuple(replace(line, kind="data") for line in evidence.changed)
        evidence = replace(evidence, changed=changed, python_files=(), only_python=False)
    evidence = replace(evidence, not_tested=regression.not_tested, built=bool(regression.build or options.build))
    return with_environment(evidence, stage, options)


def with_environment(evidence: ProofEvidence, stage: Stage, options: ProveOptions) -> ProofEvidence:
    return replace(
        evidence,
        packages=stage.environment.versions if stage.environment and stage.environment.name else {},
        environment_notes=tuple(describe_environment(stage)),
        advice=advice_on_packages(stage, options),
    )


def run_sides(
    runner: CopyRunner | HarnessRunner, before: Tree | None, after: Tree, subjects: Sequence[str]
) -> ProofEvidence:
    """Red, green, and red again for the tests that turned green. `subjects` are the fix's files of code."""
    present = [path for path in subjects if after.read(path)]
    python_files = tuple(path for path in present if path.endswith(".py"))
    evidence = ProofEvidence(Attempt(), python_files=python_files, only_python=len(python_files) == len(present))
    if before is None:
        return replace(evidence, green=runner.run(after, trace=python_files))
    red, green = runner.run_both(before, after, python_files)
    earlier = (red.find(case.id) for case in green.having("passed"))
    turned = list(dict.fromkeys(case.id for case in earlier if case and case.outcome == "failed"))
    red_again = runner.run(before, only=turned) if turned and not green.fault else None
    changed = changed_lines(before, after, present)
    return replace(evidence, red=red, green=green, red_again=red_again, changed=changed)


def code_files(paths: Iterable[str]) -> list[str]:
    """Those that are neither tests nor documents."""
    code = (path for path in dict.fromkeys(paths) if not is_in_test_suite(path) and not is_document(path))
    return [path for path in code if not path.endswith(".txt") or path.endswith("CMakeLists.txt")]


def _run_upstreams_tests(
    stage: Stage,
    fix: Fix,
    adapter: Adapter,
    carried: UpstreamTests,
    before: Tree | None,
    after: Tree,
    subjects: Sequence[str],
) -> ProofEvidence:
    if not carried.tests:
        return ProofEvidence(
            Attempt(fault="the fix adds or changes none, or their files are not at hand"), declared=False
        )
    try:
        tests = {**missing_support(fix, adapter, after, carried), **carried.files}
        before, after = before and Overlay(before, tests), Overlay(after, tests)
        names = names_of_fix(before, after, subjects) if before else FixNames()
        suite = Suite(_running(fix, carried.tests), subjects, names, carried.selected)
        with open_copy_runner(stage, adapter, suite, after) as runner:
            evidence = run_sides(runner, before, after, subjects)
        return replace(evidence, declared=False, upstream=_repeat_upstream(stage, fix, adapter, carried, evidence))
    except EnvironmentFault as fault:
        return ProofEvidence(Attempt(fault=str(fault)), declared=False)


def _repeat_upstream(
    stage: Stage, fix: Fix, adapter: Adapter, carried: UpstreamTests, evidence: ProofEvidence
) -> Attempt | None:
    """Runs the tests that fail with the fix for no plain reason on upstream's own fixed tree, under the fork's ids."""
    tree = fix.changes[-1].tree if fix.changes else None
    red, failed = evidence.red, evidence.green.having("failed", "error")
    failing = [case.id for case in failed if not case.needs or (red and red.had_working(case))]
    if tree is None or not failing:
        return None
    stage.options.progress(f"{fix.label}: running the failing tests on upstream's own tree")
    theirs = {ours.partition("::")[0]: test.partition("::")[0] for ours, test in carried.tests.items()}
    selected = {theirs[path]: names for path, names in carried.selected.items()}
    subjects = code_files(file.path for change in fix.changes for file in change.files)
    suite = Suite(_running(fix, carried.tests.values()), subjects, FixNames(), selected)
    with open_copy_runner(stage, replace(adapter, root=adapter.upstream_root), suite, tree) as runner:
        attempt = runner.run(tree, only=[_renamed(name, theirs) for name in failing])
    ours = {test: path for path, test in theirs.items()}
    attempt.cases = [replace(case, id=_renamed(case.id, ours)) for case in attempt.cases]
    return attempt


def _running(fix: Fix, tests: Iterable[str]) -> Regression:
    assert fix.spec.regression
    return replace(fix.spec.regression, tests=tuple(tests))


def _renamed(case_id: str, paths: dict[str, str]) -> str:
    path, separator, rest = case_id.partition("::")
    return paths.get(path, path) + separator + rest
