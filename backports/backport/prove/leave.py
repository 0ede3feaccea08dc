"""The files that `apply --with-test` leaves in a fork, so that its own test run keeps the regression."""

from __future__ import annotations

import ast
import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from backport.errors import InputError
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.paths import parents
from backport.model.tree import EXECUTABLE, REGULAR, STATE_FOLDER, File, Files, Tree
from backport.prove.stage import STAGED_PACKAGES, moved_modules, package_folder
from backport.prove.upstream.carry import carry_tests

_BRIDGE = "backport_bridge"
_ANY_BRIDGE = f"{_BRIDGE}.*"
_ENTRY_POINTS = ("backport_harness.__main__", f"{_BRIDGE}.presets")


def added_files(fix: Fix) -> dict[str, File]:
    """The regression's `files`, by their paths in the fork."""
    added = fix.spec.regression.files if fix.spec.regression else {}
    return {path: _read(fix, name) for path, name in added.items()}


def test_files(fix: Fix, adapter: Adapter, tree: Tree) -> Files:
    """What `tree`, which has the fix, lacks of the regression. Raises InputError rather than overwrite the fork's."""
    regression = fix.spec.regression
    if regression is None:
        return {}
    if regression.kind == "harness":
        files = _harness_files(fix, adapter, tree)
    elif regression.from_upstream:
        # A test file that the fork has is the fork's to keep.
        theirs = carry_tests(fix, adapter, tree, {}).files
        files = {path: file for path, file in theirs.items() if not tree.read(path)}
    else:
        files = added_files(fix)
    files = {path: file for path, file in files.items() if tree.read(path) != file}
    if taken := [path for path in files if _is_the_forks(tree, path, fix)]:
        hint = "Move or rename that file, or leave out --with-test."
        raise InputError("--with-test would overwrite the fork's own file", where=taken[0], hint=hint)
    return files


def _is_the_forks(tree: Tree, path: str, fix: Fix) -> bool:
    """Whether something lies in the way that this patch set, in any version, did not leave there."""
    if any(map(tree.read, parents(path))) or any(other.startswith(f"{path}/") for other in tree.paths()):
        return True
    present = tree.read(path)
    if present is None or path.startswith(f"{STATE_FOLDER}/tests/{fix.spec.name}/"):
        return False
    assert fix.folder and fix.spec.regression
    if fix.spec.regression.kind == "harness":
        return present.data != _left_test(fix)
    versions = fix.folder.parent.glob(f"[0-9]*/{glob.escape(fix.spec.regression.files[path])}")
    return all(file.read_bytes() != present.data for file in versions)


def _left_test(fix: Fix) -> bytes:
    return Path(__file__).with_name("left_test.py.in").read_text().replace("@NAME@", fix.spec.name).encode()


def _read(fix: Fix, name: str) -> File:
    location = (fix.folder or Path()) / name
    if not fix.folder or not location.is_file() or not location.resolve().is_relative_to(fix.folder.resolve()):
        raise InputError(f"the regression names `{name}`, which is not a file of the patch set", where=fix.label)
    return File(location.read_bytes(), EXECUTABLE if os.access(location, os.X_OK) else REGULAR)


def _harness_files(fix: Fix, adapter: Adapter, tree: Tree) -> dict[str, File]:
    """A test that needs nothing installed but torch, Triton and pytest.

    The loader takes over the fork's imports, which would upset the fork's other tests. So the test that pytest
    collects runs the regression in a process of its own, from a hidden folder with all that it needs.
    """
    assert fix.folder and fix.spec.regression
    home = f"{STATE_FOLDER}/tests/{fix.spec.name}"
    regression = {
        name: _read(fix, name)
        for name in sorted(file.relative_to(fix.folder).as_posix() for file in fix.folder.rglob("*") if file.is_file())
        if "__pycache__" not in name and name not in ("patch.yaml", *fix.spec.diffs) and not name.startswith("base/")
    }
    files = {f"regression/{name}": file for name, file in regression.items()}
    files |= _support(adapter, (file.data for name, file in regression.items() if name.endswith(".py")))
    arguments = [
        *(f"--package={package}" for package in adapter.packages),
        f"--root={adapter.root}",
        *(f"--bridge=../bridges/{name}" for name in adapter.lineage),
        *(f"--convention={name}={value}" for name, value in sorted(adapter.conventions.items())),
        *(f"--moved={old}={new}" for old, new in sorted(moved_modules(adapter).items())),
        *fix.spec.regression.tests,
    ]
    files["arguments.json"] = File(f"{json.dumps(arguments, indent=2)}\n".encode())

    paths = tree.paths()
    folder = next((name for name in ("tests", "test") if any(path.startswith(f"{name}/") for path in paths)), "tests")
    name = re.sub(r"\W", "_", fix.spec.name)
    collected = {f"{folder}/backports/test_backport_{name}.py": File(_left_test(fix))}
    return collected | {f"{home}/{path}": file for path, file in files.items()}


def _support(adapter: Adapter, sources: Iterable[bytes]) -> dict[str, File]:
    """The modules of the harness, the kernels and the bridges that these sources need, directly or not."""
    waiting = [*_ENTRY_POINTS, *(name for source in sources for name in _mentioned(source, ""))]
    files: dict[str, File] = {}
    while waiting:
        module = waiting.pop()
        if module == _ANY_BRIDGE:
            waiting += [f"{_BRIDGE}.{file.stem}" for folder in adapter.folders for file in folder.glob("*.py")]
        for path, location in _locations(module, adapter):
            if path not in files and location.is_file():
                files[path] = File(location.read_bytes())
                package = module if location.name == "__init__.py" else module.rpartition(".")[0]
                waiting += [package, package.rpartition(".")[0], *_mentioned(files[path].data, package)]
    return dict(sorted(files.items()))


def _locations(module: str, adapter: Adapter) -> Iterator[tuple[str, Path]]:
    top, *rest = module.split(".")
    homes = {f"lib/{top}": package_folder(top)} if top in STAGED_PACKAGES else {}
    if top == _BRIDGE:
        homes = {f"bridges/{name}": folder for name, folder in zip(adapter.lineage, adapter.folders, strict=False)}
    for home, folder in homes.items():
        for path in ("/".join([*rest, "__init__.py"]), f"{'/'.join(rest)}.py"):
            yield f"{home}/{path}", folder / path


def _mentioned(source: bytes, package: str) -> Iterator[str]:
    """The modules that are imported, or asked for with `fork.bridge("name")`. A computed name may be any."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            origin = ".".join(filter(None, [parent, node.module]))
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "bridge":
            yield from (f"{_BRIDGE}.{a.value!s}" if isinstance(a, ast.Constant) else _ANY_BRIDGE for a in node.args)
