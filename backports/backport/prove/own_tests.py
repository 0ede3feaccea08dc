"""Runs a test that the user gave, or that their `--test-writer` wrote, for a fix that brings none."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from backport.adapt.paths import fork_path
from backport.errors import InputError
from backport.formats.regression import Regression
from backport.model import limits
from backport.model.adapter import Adapter
from backport.model.attempt import ProofEvidence
from backport.model.fix import Fix
from backport.model.roles import is_in_test_suite
from backport.model.tree import File, Files, Overlay, Tree
from backport.model.values import replace
from backport.prove.changed import lines_of_present_fix
from backport.prove.copied import Suite, open_copy_runner
from backport.prove.evidence import code_files, run_sides, with_environment
from backport.prove.options import ProveOptions
from backport.prove.prepare import open_stage_for
from backport.prove.upstream.names import FixNames, names_of_fix
from backport.result import OwnTest

OWN_TESTS = "backport_tests"
"""Where a test from outside the fork's suites lies in the scratch copy, clear of the fork's conftest.py."""
_LARGEST_TEST = 1 << 20


def read_own_test(names: list[str], fork: Path) -> OwnTest:
    """Each name is `PATH` or `PATH::ID`, from the current folder or else from the top of the fork."""
    tests: list[str] = []
    sources: dict[str, str] = {}
    for name in names:
        given, separator, case = name.partition("::")
        location = Path(given) if Path(given).exists() else fork / given
        if not location.is_file() or location.suffix != ".py":
            raise InputError(
                "is not a Python file", where=given, hint="Give --test a pytest file, as PATH or PATH::ID."
            )
        limits.check_size(location.stat().st_size, _LARGEST_TEST, given)
        try:
            text = location.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise InputError("is not UTF-8 text", where=given, hint="Save the test as UTF-8.") from None
        inside = location.resolve().relative_to(fork).as_posix() if location.resolve().is_relative_to(fork) else ""
        path = inside if is_in_test_suite(inside) else place_for(location.stem)
        if sources.setdefault(path, text) != text:
            raise InputError("has the name of another test that was given", where=given, hint="Rename one of them.")
        tests.append(path + separator + case)
    return OwnTest(tests=tests, sources=sources)


def place_for(name: str) -> str:
    stem = re.sub(r"\W", "_", name).removeprefix("test_")
    return posixpath.join(OWN_TESTS, f"test_{stem}.py")


def as_the_fork_has_it(test: OwnTest, tree: Tree) -> OwnTest:
    """A recorded test that lies in the fork has been kept up with the code since, so the fork's version runs."""
    current = {path: file.data.decode(errors="replace") for path in test.sources if (file := tree.read(path))}
    return OwnTest(tests=test.tests, sources=test.sources | current, writer=test.writer)


def files_of(test: OwnTest) -> dict[str, File]:
    return {path: File(text.encode()) for path, text in test.sources.items()}


def gather_own_evidence(
    test: OwnTest, fix: Fix, adapter: Adapter, tree: Tree, files: Files | None, options: ProveOptions
) -> ProofEvidence:
    """Runs the test on `tree` and with `files` laid over it. Without `files`, the tree has the fix already."""
    options.progress(f"{fix.label}: running {', '.join(test.tests)} {'without and ' * (files is not None)}with the fix")
    changes = [
        replace(file, new_path=file.new_path and fork_path(file.new_path, adapter, tree))
        for change in fix.changes
        for file in change.files
    ]
    subjects = code_files(files or [file.path for file in changes])
    support = {path: file for path, file in (files or {}).items() if file and is_in_test_suite(path)}
    before = None if files is None else Overlay(tree, {**support, **files_of(test)})
    after = Overlay(tree, {**(files or {}), **files_of(test)})
    names = names_of_fix(before, after, subjects) if before else FixNames()
    suite = Suite(Regression(kind="pytest", tests=tuple(test.tests)), subjects, names)
    with (
        open_stage_for(after, adapter, options, unbuilt=True) as stage,
        open_copy_runner(stage, adapter, suite, after) as runner,
    ):
        evidence = replace(run_sides(runner, before, after, subjects), declared=False)
    if files is None:
        evidence = replace(evidence, changed=lines_of_present_fix(after, (f for f in changes if f.path in subjects)))
    return with_environment(replace(evidence, built=bool(options.build)), stage, options)
