"""Regressions of kinds `pytest` and `command`, which run in a scratch copy of the fork."""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.attempt import Attempt
from backport.model.tree import Tree
from backport.prove.commands import run_program
from backport.prove.scratch import scratch_copy
from backport.prove.sessions import run_pytest
from backport.prove.stage import Stage, describe_ending, inherited_python_path
from backport.system.process import as_words, run_command


def run_copied(stage: Stage, regression: Regression, adapter: Adapter, tree: Tree, subjects: Sequence[str]) -> Attempt:
    """`subjects` are the files that the fix changes. Their packages are imported from the copy and nowhere else."""
    homes = _package_homes(tree, [*subjects, *(adapter.locate(f"{name}/__init__.py") for name in adapter.packages)])
    with scratch_copy(tree, _wanted(tree, [*homes, *subjects, *regression.tests])) as scratch:
        env = _environment(stage, scratch, homes.values())
        attempt = _build(stage, regression, scratch, env)
        if attempt is None and regression.kind == "command":
            attempt = run_program(stage, regression, scratch, env)
        elif attempt is None:
            fields = {
                "homes": {name: str(scratch / home) for name, home in homes.items()},
                "device": stage.options.device,
                "arguments": ["--tb=short", "--rootdir=.", *(f"./{test}" for test in regression.tests)],
            }
            attempt = run_pytest(stage, regression, "own_tests", fields, scratch, env)
            attempt.command = ["python", "-m", "pytest", *regression.tests]
        attempt.loaded |= _imported_by_children(scratch, subjects)
        return attempt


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


def _wanted(tree: Tree, paths: Sequence[str]) -> set[str]:
    """Everything, except in a `site-packages`, where the other distributions stay where they are."""
    installed = sum(path.endswith(".dist-info/METADATA") and path.count("/") == 1 for path in tree.paths())
    return {path.partition("/")[0] for path in paths} if installed > 1 else set()


def _environment(stage: Stage, scratch: Path, homes: Iterable[str]) -> dict[str, str]:
    python_path = [*dict.fromkeys(str(scratch / home) for home in (*homes, "")), inherited_python_path()]
    return {
        "BACKPORT_DEVICE": stage.options.device,
        "BACKPORT_PYTHON": stage.python,
        "PATH": os.pathsep.join([str(Path(stage.python).parent), os.environ.get("PATH", os.defpath)]),
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
        # Bytecode is how we learn what a child process imported.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": "",
    }


def _build(stage: Stage, regression: Regression, scratch: Path, env: dict[str, str]) -> Attempt | None:
    """The attempt that ends here, if the build fails."""
    if not regression.build:
        return None
    finished = run_command(regression.build, cwd=scratch, timeout=stage.options.time_limit, env=env)
    if not finished.code:
        return None
    return Attempt(command=as_words(regression.build), fault=describe_ending(finished, "the build", stage.options))


def _imported_by_children(scratch: Path, paths: Iterable[str]) -> dict[str, str]:
    """The copy started without bytecode, so a file that has some now was imported."""
    loaded = {}
    for path in paths:
        file = scratch / path
        cache = scratch / posixpath.dirname(path) / "__pycache__"
        compiled = cache.is_dir() and any(entry.name.startswith(f"{file.stem}.") for entry in cache.iterdir())
        if compiled and file.suffix == ".py" and file.is_file():
            loaded[path] = hashlib.sha256(file.read_bytes()).hexdigest()
    return loaded
