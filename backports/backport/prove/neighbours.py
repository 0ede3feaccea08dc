"""Finds the definitions that a fix changes, and the fork's tests that may reach them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence

from backport.model.adapter import Adapter
from backport.model.roles import is_pytest_file
from backport.model.tree import Tree
from backport.prove.changed import changed_lines
from backport.prove.python import content
from backport.syntax.outline import outline


def changed_definitions(before: Tree, after: Tree, paths: Iterable[str]) -> list[tuple[str, str]]:
    """Each as its path and its dotted name. The name is empty for lines outside any definition."""
    lines = changed_lines(before, after, [path for path in paths if after.read(path)])
    return list(dict.fromkeys((line.path, line.definition or "") for line in lines))


def definition_text(path: str, data: bytes, name: str) -> bytes | None:
    """All the definitions of that name in the file, or None if it has none."""
    found = [data[one.start_byte : one.end_byte] for one in outline(path, data) if one.name == name]
    return b"\n".join(found) if found else None


def module_of(path: str, tree: Tree, adapter: Adapter) -> str | None:
    """The name by which a Python file is imported, or None if it is no module."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    packages = (depth for depth in range(len(parts)) if tree.read(posixpath.join(*parts[: depth + 1], "__init__.py")))
    start = next((depth for depth, part in enumerate(parts) if part in adapter.packages), None)
    start = next(packages, int(parts[0] == "src")) if start is None else start
    is_module = path.endswith(".py") and all(part.isidentifier() for part in parts[start:])
    return ".".join(parts[start:]) if is_module and parts[-1] not in ("setup", "__main__") else None


def tests_near(definitions: Sequence[tuple[str, str]], tree: Tree, adapter: Adapter) -> list[str]:
    """The test files that import a changed module. Those that name more of the changed definitions come first."""
    modules = {module for path, _ in definitions if (module := module_of(path, tree, adapter))}
    ways = [re.escape(module) + r"\b" for module in modules]
    ways += [r"from {} import [^\n]*\b{}\b".format(*map(re.escape, m.rpartition(".")[::2])) for m in modules]
    imports = re.compile("|".join(ways).encode())
    sources = {path: content(tree, path) for path in tree.paths() if modules and is_pytest_file(path)}
    names = [part.encode() for part in names_in(definitions)]
    near = [path for path, source in sources.items() if imports.search(source)]
    return sorted(near, key=lambda path: (-sum(name in sources[path] for name in names), len(sources[path])))


def names_in(definitions: Iterable[tuple[str, str]]) -> set[str]:
    """The names of the changed functions and of their classes, less those that any class has."""
    return {part for _, name in definitions for part in name.split(".") if part and not part.startswith("__")}
