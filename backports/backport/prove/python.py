"""Small questions about Python source that several steps of a proof ask."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Iterator

from backport.model.tree import Tree

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


@functools.lru_cache(maxsize=16)
def parsed(source: bytes) -> ast.Module:
    """Source that does not parse counts as empty. Running it will say what is wrong."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def content(tree: Tree, path: str) -> bytes:
    file = tree.read(path)
    return file.data if file else b""


def bound_names(node: ast.AST) -> Iterator[str]:
    """The names that a statement or a module binds in its own scope."""
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from bound_names(child)
