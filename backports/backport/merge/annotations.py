"""Edits to nothing but a Python type annotation, in a statement that the fork has without annotations."""

from __future__ import annotations

import ast
import textwrap

from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly


def edits_annotation_that_fork_lacks(base: bytes, upstream: bytes, fork: bytes) -> bool:
    """Triton's `constexpr` changes what is compiled, so it does not count as a mere annotation."""
    if b"constexpr" in base + upstream:
        return False
    old, new, own = map(_without_annotations, (base, upstream, fork))
    return old is not None and new is not None and own is not None and old == new and old[1] > 0 == own[1]


def _without_annotations(statement: bytes) -> tuple[str, int] | None:
    """The code of a function's heading or an assignment, and how many annotations it had. None for other code."""
    text = textwrap.dedent(statement.decode(errors="replace"))
    is_heading = text.startswith(("def ", "async def "))
    try:
        node = parse_quietly(f"{text} pass" if is_heading else text).body[0]
    except (*PARSE_ERRORS, IndexError):
        return None
    if isinstance(node, ast.AnnAssign) and node.value:
        return ast.unparse(node.target) + "=" + ast.unparse(node.value), 1
    if isinstance(node, ast.Assign):
        return ast.unparse(node), 0
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    parameters = [one for one in ast.walk(node.args) if isinstance(one, ast.arg)]
    count = sum(one.annotation is not None for one in parameters) + (node.returns is not None)
    node.returns = None
    for parameter in parameters:
        parameter.annotation = None
    return ast.unparse(node), count
