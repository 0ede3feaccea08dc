"""Indexes a module's top-level statements by the names that they bind."""

from __future__ import annotations

import ast
import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
STAR = "*"

_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MUTATORS = frozenset({"add", "append", "discard", "extend", "insert", "pop", "remove", "setdefault", "update"})


@dataclass(frozen=True, eq=False)
class Statement:
    """`guards` are the tests of the enclosing `if` statements, each with the value that leads here."""

    position: int
    node: ast.stmt
    guards: tuple[tuple[ast.expr, bool], ...]


def index_statements(module: ast.Module) -> dict[str, list[Statement]]:
    """For each name, the statements that bind it or fill it in, in order. Star imports are filed under `*`."""
    index: dict[str, list[Statement]] = defaultdict(list)
    own: set[str] = set()
    for position, (node, guards) in enumerate(_flatten(module.body, ())):
        statement = Statement(position, node, guards)
        bound = set(_bound(node))
        if not any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in _top_level(node)):
            own |= bound
        # Changes to an imported object, such as os.environ, are side effects and not part of a definition.
        for name in bound | own.intersection(_mutated(node)):
            index[name].append(statement)
    return dict(index)


def _flatten(
    body: list[ast.stmt], guards: tuple[tuple[ast.expr, bool], ...]
) -> Iterator[tuple[ast.stmt, tuple[tuple[ast.expr, bool], ...]]]:
    """Branches and imports come apart. A `try` stays whole: whether one line fails decides what the others bind."""
    for node in body:
        if isinstance(node, ast.If):
            yield from _flatten(node.body, (*guards, (node.test, True)))
            yield from _flatten(node.orelse, (*guards, (node.test, False)))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield single, guards
        elif not (isinstance(node, ast.AnnAssign) and node.value is None):
            yield node, guards


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, Definition) and not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _top_level(child)


def _bound(statement: ast.stmt) -> Iterator[str]:
    for node in _top_level(statement):
        if isinstance(node, Definition):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _mutated(statement: ast.stmt) -> Iterator[str]:
    for node in _top_level(statement):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield _base_name(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            method = node.value.func
            if isinstance(method, ast.Attribute) and method.attr in _MUTATORS:
                yield _base_name(method)


def _base_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
