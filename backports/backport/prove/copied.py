"""Regressions of kinds `pytest` and `command`, which run in a scratch copy of the fork."""

from __future__ import annotations

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt, Observed
from backport.model.tree import Tree
from backport.prove.classify import classify
from backport.prove.commands import run_program
from backport.prove.events import Imported, Reported
from backport.prove.import_memo import ImportMemo
from backport.prove.portable import make_portable
from backport.prove.python import content
from backport.prove.scratch import split_overlay
from backport.prove.sessions import NO_TESTS, run_pytest
from backport.prove.stage import Session, Stage, describe_ending, inherited_python_path
from backport.prove.upstream.causes import FailureReader
from backport.prove.upstream.names import FixNames, missing_imports
from backport.prove.warm import Run, warm_interpreter
from backport.prove.workcopy import WorkingCopy, kept_copy, shared_copy
from backport.read.trees import FolderTree, GitTree
from backport.system.cache import cache_folder, digest_of
from backport.system.process import as_words, run_command

FORK_BUILD_LIMIT = 4 * 3600.0
CPU_TEST_LIMIT = 120.0
_WATCHES_GARBAGE = re.compile(rb"\bgc\b|weakref|leak")
# A plugin that the warm interpreter has imported cannot have its assertions rewritten, which does no harm.
_PYTEST_OPTIONS = ("--tb=line", "--rootdir=.", "-W", "ignore::pytest.PytestAssertRewriteWarning")


class Suite(Struct, frozen=True):
    """The tests to run, and the files that the fix changes, whose packages come from the copy and nowhere else.

    `names` is None for a regression that declares how it fails. Other tests are judged by their tracebacks and these
    names. `selected` names the tests to run in some of the files. Tests that are no proof may use the copy of the fork
    that an earlier fix's tests used, with `shares_copy`.
    """

    regression: Regression
    subjects: Sequence[str]
    names: FixNames | None = None
    selected: Mapping[str, list[str]] = {}
    shares_copy: bool = False

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(test.partition("::")[0] for test in self.regression.tests))


class CopyRunner:
    """Runs one suite on several versions of one tree. It copies the tree once."""

    def __init__(self, stage: Stage, adapter: Adapter, suite: Suite, tree: Tree, stack: contextlib.ExitStack) -> None:
        self.stage = stage
        self.suite = suite
        packages = (adapter.locate(f"{name}/__init__.py") for name in adapter.packages)
        self.homes = _package_homes(tree, [*suite.subjects, *packages])
        self._tests_text = b"\n".join(content(tree, path) for path in suite.files)
        # A test that looks at what is imported has to find it as a plain run would.
        preloads = suite.names is not None and stage.options.device == "cpu" and b"sys.modules" not in self._tests_text
        own = _top_level_names(tree, self.homes) if preloads else None
        self._warm = stack.enter_context(warm_interpreter(stage, self._variables(), own))
        self._memo = ImportMemo(self.homes)
        # Only before the first two runs, so that green and the red run after it start from the same state.
        self._preloads_left = 2 if preloads else 0
        self._wanted = _wanted(tree, [*self.homes, *suite.subjects, *suite.regression.tests])
        self._copy = WorkingCopy(stage.new_folder() / "tree", self._wanted)
        self._is_kept = bool(stage.options.build and not suite.regression.build)
        if self._is_kept:
            key = digest_of(_origin(tree), stage.python, stage.options.device, stage.options.build)
            self._copy = stack.enter_context(kept_copy(key))
        elif suite.shares_copy and stage.options.shared:
            self._copy = shared_copy(stage.options.shared, self._wanted)

    def run(self, tree: Tree, *, only: Collection[str] | None = None, trace: Sequence[str] = ()) -> Attempt:
        """`only` holds ids of cases or paths of test files, and `trace` the files whose lines are recorded."""
        regression = self.suite.regression
        if self._preloads_left:
            self._preloads_left -= 1
            self._warm.preload(self.stage, self._memo.read())
        if not self._is_kept and (regression.build or regression.run):
            # Nothing says that such a command notices a changed file, or can run twice in one folder.
            self._copy = WorkingCopy(self._copy.folder, self._wanted)
        self._copy.hold(tree)
        self._copy.remove_bytecode(self.suite.subjects)
        attempt = self._build()
        if attempt is None:
            with self._copy.restored_afterwards():
                if regression.kind == "command":
                    attempt = run_program(self.stage, regression, self._copy.folder, self._variables_in_copy())
                else:
                    attempt = self._run_pytest(tree, only, trace)
        attempt.loaded |= self._imported_by_children(tree)
        make_portable(attempt, self._copy.folder)
        return attempt

    def run_both(self, before: Tree, after: Tree, trace: Sequence[str]) -> tuple[Attempt, Attempt]:
        """One after the other: side by side, a test could fail for a port or a GPU that its twin holds."""
        return self.run(before), self.run(after, trace=trace)

    def _build(self) -> Attempt | None:
        """The attempt that ends here, if the build fails."""
        options = self.stage.options
        command = self.suite.regression.build or options.build
        if not command:
            return None
        limit = options.timeout or (FORK_BUILD_LIMIT if self._is_kept else options.time_limit)
        if self._is_kept:
            options.progress(f"building in {self._copy.folder}")
        finished = run_command(command, cwd=self._copy.folder, timeout=limit, env=self._variables_in_copy())
        if not finished.code:
            return None
        return Attempt(command=as_words(command), fault=describe_ending(finished, "the build", limit))

    def _run_pytest(self, tree: Tree, only: Collection[str] | None, trace: Sequence[str]) -> Attempt:
        suite, options = self.suite, self.stage.options
        files = {name.partition("::")[0] for name in only} if only is not None else set(suite.files)
        tests = [test for test in suite.regression.tests if test.partition("::")[0] in files]
        missing: dict[str, list[str]] = {}
        judge: Callable[[Reported], Observed] = partial(classify, regression=suite.regression)
        has_kernels = False
        if suite.names is not None:
            missing = missing_imports(tree, suite.files, self.homes)
            absent = {name for names in missing.values() for name in names}
            judge = FailureReader(tree, suite.names, _top_level_names(tree, self.homes), absent).classify
            has_kernels = any(b"triton.jit" in content(tree, path) for path in (*suite.subjects, *suite.files))
        environment = self.stage.environment
        is_bare = bool(environment and environment.name and environment.unbuilt["stand_ins"])
        fields = {
            "homes": {name: str(self._copy.folder / home) for name, home in self.homes.items()},
            "device": options.device,
            # `tests` may name a folder, which no case's id starts with.
            "tests": tests or list(suite.regression.tests),
            "options": _PYTEST_OPTIONS,
            "unbuilt": environment.unbuilt if environment else None,
            "bytecode": None if suite.names is None else str(cache_folder("bytecode").absolute()),
            "selected": dict(suite.selected),
            "missing_names": missing,
            "check_kernels": has_kernels,
            "refuse_servers": is_bare and options.device == "cpu" and not options.build,
            "keep_frozen": options.device == "cpu" and not _WATCHES_GARBAGE.search(self._tests_text),
            "trace": list(trace),
            "only": None if only is None else list(only),
        }
        attempt = run_pytest(lambda done: self._session({**fields, "done": done}), judge)
        if suite.names is not None and attempt.fault == NO_TESTS:
            attempt.fault = None
        attempt.command = ["python", "-m", "pytest", *tests]
        return attempt

    def _session(self, fields: Mapping[str, object]) -> Session:
        options, env = self.stage.options, self._variables_in_copy()
        env["TMPDIR"] = str(self.stage.new_folder())
        if options.sanitize:
            return self.stage.run("suite", fields, self._copy.folder, env)
        is_quick = self.suite.names is not None and options.device == "cpu"
        test_limit = options.timeout or (CPU_TEST_LIMIT if is_quick else options.time_limit)
        (session,) = self._warm.run(self.stage, Run("suite", fields, self._copy.folder, env, test_limit))
        if self._preloads_left and (imported := session.all(Imported)):
            self._memo.write(imported[0].modules)
        return session

    def _variables(self) -> dict[str, str]:
        interpreted = self.suite.names is not None and self.stage.options.device == "cpu"
        return {
            "BACKPORT_DEVICE": self.stage.options.device,
            "BACKPORT_PYTHON": self.stage.python,
            "PATH": os.pathsep.join([str(Path(self.stage.python).parent), os.environ.get("PATH", os.defpath)]),
            # Bytecode saves the later runs time, and is how we learn what a child process imported.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": "",
            **({"TRITON_INTERPRET": "1"} if interpreted else {}),
            **(self.stage.environment.variables if self.stage.environment else {}),
        }

    def _variables_in_copy(self) -> dict[str, str]:
        folders = dict.fromkeys(str(self._copy.folder / home) for home in (*self.homes.values(), ""))
        return {**self._variables(), "PYTHONPATH": os.pathsep.join(filter(None, [*folders, inherited_python_path()]))}

    def _imported_by_children(self, tree: Tree) -> dict[str, str]:
        """The run started without bytecode for the changed files, so one that has some now was imported."""
        imported = (path for path in self.suite.subjects if self._copy.bytecode_of(path))
        return {path: hashlib.sha256(content(tree, path)).hexdigest() for path in imported}


@contextlib.contextmanager
def open_copy_runner(stage: Stage, adapter: Adapter, suite: Suite, tree: Tree) -> Iterator[CopyRunner]:
    """`tree` is the version with the fix."""
    with contextlib.ExitStack() as stack:
        yield CopyRunner(stage, adapter, suite, tree, stack)


def _package_homes(tree: Tree, paths: Iterable[str]) -> dict[str, str]:
    """For the top-level package of each Python file, the folder in which it lies."""
    homes = {}
    for path in paths:
        parts = path.split("/")
        depths = (depth for depth in range(1, len(parts)) if tree.read("/".join([*parts[:depth], "__init__.py"])))
        if path.endswith(".py") and (depth := next(depths, None)):
            homes[parts[depth - 1]] = "/".join(parts[: depth - 1])
        elif path.endswith(".py") and tree.read(path) and parts[0] == "src":
            homes[parts[1].removesuffix(".py")] = "src"
    return homes


def _top_level_names(tree: Tree, homes: Mapping[str, str]) -> set[str]:
    """What an import may find in the tree. A folder without `__init__.py` gives way to an installed package."""
    if _is_site_packages(tree):
        return set(homes)
    modules = (path.removesuffix(".py").removesuffix("/__init__") for path in tree.paths() if path.endswith(".py"))
    return {*homes, *(posixpath.basename(name) for name in modules if posixpath.dirname(name) in ("", *homes.values()))}


def _is_site_packages(tree: Tree) -> bool:
    return sum(path.endswith(".dist-info/METADATA") and path.count("/") == 1 for path in tree.paths()) > 1


def _wanted(tree: Tree, paths: Sequence[str]) -> set[str]:
    """Everything, except in a `site-packages`, where the other distributions stay where they are."""
    return {path.partition("/")[0] for path in paths} if _is_site_packages(tree) else set()


def _origin(tree: Tree) -> str:
    """The folder or the repository that the tree comes from."""
    base = split_overlay(tree)[0]
    folder = base.git.folder if isinstance(base, GitTree) else base.root if isinstance(base, FolderTree) else Path()
    return str(folder.resolve())
