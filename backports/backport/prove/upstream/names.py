"""The names that a fix brings, and those that its tests import and a tree lacks."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from backport.model.tree import Tree
from backport.prove.python import Function, bound_names, content, parsed


class FixNames(Struct, frozen=True):
    """`added` are new files, definitions, attributes and parameters.

    `reshaped` are functions and classes whose earlier parameters changed places, so that a call means something else.
    """

    added: frozenset[str] = frozenset()
    reshaped: frozenset[str] = frozenset()


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def names_of_fix(before: Tree, after: Tree, paths: Iterable[str]) -> FixNames:
    added, reshaped = set(), set()
    for path in paths:
        if after.read(path) and not before.read(path):
            added.add(posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0])
        if path.endswith(".py"):
            old, new = content(before, path), content(after, path)
            added |= set(_defined(parsed(new))) - words_of(old.decode(errors="replace"))
            earlier, later = dict(_signatures(parsed(old), "")), dict(_signatures(parsed(new), ""))
            moved = (name for name in earlier.keys() & later if _has_moved_parameters(earlier[name], later[name]))
            reshaped |= {name.removesuffix(".__init__").rpartition(".")[2] for name in moved}
    return FixNames(frozenset(added), frozenset(reshaped))


def missing_imports(tree: Tree, test_files: Iterable[str], homes: Mapping[str, str]) -> dict[str, list[str]]:
    """By module, what these files import at their top from the tree's packages, and the tree does not have."""
    missing: dict[str, list[str]] = {}
    statements = (node for path in test_files for node in parsed(content(tree, path)).body)
    for node in statements:
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            home = homes.get(node.module.partition(".")[0])
            stem = posixpath.join(home or "", *node.module.split("."))
            if home is not None and (lacking := _lacking(tree, stem, [alias.name for alias in node.names])):
                missing.setdefault(node.module, []).extend(lacking)
    return missing


def _lacking(tree: Tree, stem: str, names: list[str]) -> list[str]:
    bound = set(bound_names(parsed(content(tree, f"{stem}/__init__.py") or content(tree, f"{stem}.py"))))
    if not bound.isdisjoint(("*", "__getattr__")):
        return []
    unbound = [name for name in names if name not in bound]
    inside = (path.removeprefix(f"{stem}/") for path in tree.paths() if path.startswith(f"{stem}/")) if unbound else ()
    modules = {re.split(r"[./]", path)[0] for path in inside}
    return [name for name in unbound if name not in modules]


def _defined(module: ast.Module) -> Iterator[str]:
    """All but local variables."""
    yield from bound_names(module)
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            yield from (name for member in node.body for name in bound_names(member))
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr


def _signatures(scope: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, list[str]]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _signatures(node, f"{prefix}{node.name}.")
        elif isinstance(node, Function):
            yield prefix + node.name, [given.arg for given in (*node.args.posonlyargs, *node.args.args)]


def _has_moved_parameters(old: list[str], new: list[str]) -> bool:
    return any(name in new and new.index(name) != place for place, name in enumerate(old))
