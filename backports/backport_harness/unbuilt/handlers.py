"""Reads from a frame's source whether its function is prepared for an error on the current line."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection
from pathlib import Path
from types import FrameType


def handles(frame: FrameType, error: type[Exception]) -> bool:
    """Whether the line lies in a `try` or `with` that goes on after this error. True if the source cannot be read."""
    if not (node := _parsed(frame.f_code.co_filename)):
        return True
    names = {kind.__name__ for kind in error.__mro__}
    handled = False
    while child := next((child for child in ast.iter_child_nodes(node) if _spans(child, frame.f_lineno)), None):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            handled = False
        handled = handled or child in _protected_statements(node, names)
        node = child
    return handled


@functools.lru_cache(maxsize=8)
def _parsed(file: str) -> ast.AST | None:
    try:
        return ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError):
        return None


def _spans(node: ast.AST, line: int) -> bool:
    if isinstance(node, ast.match_case):
        return any(_spans(statement, line) for statement in node.body)
    return isinstance(node, (ast.stmt, ast.ExceptHandler)) and node.lineno <= line <= (node.end_lineno or line)


def _protected_statements(node: ast.AST, names: Collection[str]) -> list[ast.stmt]:
    """A handler that ends by raising protects nothing."""
    if isinstance(node, ast.Try):
        handler = next((h for h in node.handlers if h.type is None or _mentions(h.type, names)), None)
        return node.body if handler and not isinstance(handler.body[-1], ast.Raise) else []
    if isinstance(node, ast.With) and any(_mentions(item.context_expr, names) for item in node.items):
        return node.body
    return []


def _mentions(expression: ast.expr, names: Collection[str]) -> bool:
    return any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(expression))
