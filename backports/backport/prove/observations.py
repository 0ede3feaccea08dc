"""What can be seen of a fix that no test proves. None of it shows that the bug is gone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.errors import BackportError
from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt, Observed
from backport.model.fix import Fix
from backport.model.tree import File, Files, Overlay, Tree
from backport.model.values import replace
from backport.prove.changed import changed_lines
from backport.prove.copied import CopyRunner, Suite, open_copy_runner
from backport.prove.evidence import code_files
from backport.prove.neighbours import changed_definitions, definition_text, module_of, names_in, tests_near
from backport.prove.options import ProveOptions
from backport.prove.own_tests import place_for
from backport.prove.prepare import open_stage_for
from backport.prove.python import content
from backport.prove.upstream.names import FixNames
from backport.prove.upstream.touched import touched_tests
from backport.result import Observation
from backport.syntax.phrases import code_key
from backport.syntax.tokens import lexicon_of

MOST_TEST_FILES = 3
MOST_TESTS_IN_A_FILE = 12
_IMPORT_TEST = place_for("changed_modules_import")
_IMPORTS = """\
import importlib

import pytest


@pytest.mark.parametrize("module", {modules!r})
def test_import(module):
    importlib.import_module(module)
"""


class Observations(Struct, frozen=True):
    """`broken` are the fork's own tests that pass without the fix and fail with it, twice."""

    seen: list[Observation]
    broken: Sequence[Observed] = ()


def observe(fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Observations:
    after, subjects = Overlay(before, files), code_files(files)
    definitions = changed_definitions(before, after, subjects)
    seen = list(_sameness(fix, adapter, after, definitions))
    modules = sorted({module for path, _ in definitions if (module := module_of(path, after, adapter))})
    if not modules:
        return Observations(seen)
    options.progress(f"{fix.label}: importing the changed modules, and running the fork's tests that reach them")
    try:
        ran = _run(fix, adapter, before, files, _select_tests(fix, adapter, after, definitions), modules, options)
    except BackportError as error:
        return Observations([*seen, Observation(kind="imports", holds=None, message=f"nothing could be run: {error}")])
    return replace(ran, seen=[*seen, *ran.seen])


def _sameness(fix: Fix, adapter: Adapter, after: Tree, definitions: Sequence[tuple[str, str]]) -> Iterator[Observation]:
    theirs = {fork_path(file.path, adapter, after): file.new for change in fix.changes for file in change.files}
    for path, name in definitions if not fix.in_fork_terms else ():
        lexicon, image = lexicon_of(path), theirs.get(path)
        if name and lexicon and image:
            texts = (definition_text(path, data, name) or b"" for data in (image, content(after, path)))
            same = len({code_key(lexicon, text) for text in texts}) == 1
            message = f"{name} in {path} {'is now the same as' if same else 'differs from'} upstream's"
            yield Observation(kind="same-as-upstream", holds=same, message=message)


def _select_tests(
    fix: Fix, adapter: Adapter, tree: Tree, definitions: Sequence[tuple[str, str]]
) -> dict[str, list[str]]:
    """By file, the tests that name a changed definition. Files that upstream's fix changes are upstream's to judge."""
    changed = {fork_path(file.path, adapter, tree) for change in fix.changes for file in change.files}
    selected = {}
    for path in (path for path in tests_near(definitions, tree, adapter) if path not in changed):
        if names := touched_tests(content(tree, path), names_in(definitions)):
            selected[path] = names[:MOST_TESTS_IN_A_FILE]
        if len(selected) == MOST_TEST_FILES:
            break
    return selected


def _run(
    fix: Fix,
    adapter: Adapter,
    before: Tree,
    files: Files,
    selected: dict[str, list[str]],
    modules: list[str],
    options: ProveOptions,
) -> Observations:
    before = Overlay(before, {_IMPORT_TEST: File(_IMPORTS.format(modules=modules).encode())})
    after, subjects = Overlay(before, files), code_files(files)
    python_files = [path for path in subjects if path.endswith(".py") and after.read(path)]
    tests = Regression(kind="pytest", tests=(_IMPORT_TEST, *selected))
    suite = Suite(tests, subjects, FixNames(), selected, shares_copy=True)
    with (
        open_stage_for(after, adapter, options, unbuilt=True) as stage,
        open_copy_runner(stage, adapter, suite, after) as runner,
    ):
        imports = runner.run(after, only=[_IMPORT_TEST])
        seen = [_import_of(module, imports) for module in modules]
        if not selected or not imports.having("passed"):
            message = "the fork's tests were not run" if selected else "no test of the fork's names the changed code"
            return Observations([*seen, Observation(kind="existing-tests", holds=None, message=message)])
        with_fix = runner.run(after, only=list(selected), trace=python_files)
        broken = _broken_by_the_fix(runner, with_fix, before, after)
    lines = {(line.path, number) for line in changed_lines(before, after, python_files) for number in line.shown_by}
    reaching = [case for case in with_fix.having("passed") if case.lines & lines]
    return Observations([*seen, _existing_tests(len(reaching), broken, list(selected))], broken)


def _import_of(module: str, attempt: Attempt) -> Observation:
    case = attempt.find(f"{_IMPORT_TEST}::test_import[{module}]")
    if case and case.outcome == "passed":
        return Observation(kind="imports", holds=True, message=f"{module} imports")
    if case is None or case.needs:
        why = f"it needs {case.needs}" if case else attempt.fault
        return Observation(kind="imports", holds=None, message=f"{module} could not be imported here: {why}")
    return Observation(kind="imports", holds=False, message=f"{module} does not import: {case.message[:300]}")


def _broken_by_the_fix(runner: CopyRunner, with_fix: Attempt, before: Tree, after: Tree) -> list[Observed]:
    failing = [case for case in with_fix.having("failed", "error") if not case.needs]
    if failing:
        without = runner.run(before, only=[case.id for case in failing])
        failing = [case for case in failing if without.had_working(case)]
    if failing:
        again = runner.run(after, only=[case.id for case in failing])
        failing = [case for case in failing if (second := again.find(case.id)) and second.outcome == case.outcome]
    return failing


def _existing_tests(reaching: int, broken: Sequence[Observed], files: Sequence[str]) -> Observation:
    if broken:
        message = f"{broken[0].id} passes without the fix and fails with it: {broken[0].message[:300]}"
        return Observation(kind="existing-tests", holds=False, message=message)
    if reaching:
        message = f"the fork's tests that run the changed lines still pass ({reaching}, in {', '.join(files)})"
        return Observation(kind="existing-tests", holds=True, message=message)
    message = f"no test that passes here runs the changed lines (tried in {', '.join(files)})"
    return Observation(kind="existing-tests", holds=None, message=message)
