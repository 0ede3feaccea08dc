"""Parses a large Python file in pieces, and keeps a function's parameters and body only once they are asked for.

A whole syntax tree takes a hundred times the memory of its text, and a check looks into few of the functions.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from backport.syntax.kept import make_room
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly

LARGE_BYTES = 500_000
_PIECE_BYTES = 64_000
_BYTES_PER_BYTE = 40
_GAP_ABOVE_A_DEFINITION = re.compile(rb"\n\r?\n(?=def |async def |class |@)")


def parse_module(data: bytes) -> ast.Module:
    """The same tree as `parse_quietly` gives, or the same error."""
    if len(data) >= LARGE_BYTES:
        make_room(_BYTES_PER_BYTE * len(data))
        lines = data.splitlines(keepends=True)
        if b"coding" not in b"".join(lines[:2]):  # Only the first piece would be read in that encoding.
            with suppress(*PARSE_ERRORS):  # The file is invalid, or it was cut within a string.
                return ast.Module([_light(node, lines) for tree in _parsed_pieces(data) for node in tree.body], [])
    return parse_quietly(data)


def _parsed_pieces(data: bytes) -> Iterator[ast.Module]:
    start = lines_above = 0
    while start < len(data):
        gap = _GAP_ABOVE_A_DEFINITION.search(data, start + _PIECE_BYTES)
        piece = data[start : gap.end() if gap else None]
        yield parse_quietly(b"\n" * lines_above + piece)
        start, lines_above = start + len(piece), lines_above + len(piece.splitlines())


def _light(node: ast.stmt, lines: list[bytes]) -> ast.stmt:
    if isinstance(node, ast.ClassDef):
        node.body = [_light(child, lines) for child in node.body]
    elif isinstance(node, ast.FunctionDef) and _stands_alone(node, lines):
        light = FunctionDef.__new__(FunctionDef)
        vars(light).update({name: value for name, value in vars(node).items() if name not in ("args", "body")})
        light.file_lines = lines
        return light
    return node


def _stands_alone(node: ast.FunctionDef, lines: list[bytes]) -> bool:
    """Whether the function's own lines can be parsed without those around them."""
    starts_its_line = lines[node.lineno - 1].lstrip(b" \t").startswith(b"def ")
    return starts_its_line and not lines[(node.end_lineno or 0) - 1].rstrip().endswith(b"\\")


class FunctionDef(ast.FunctionDef):
    """A function that is parsed again when needed. It has its base's name, by which pyflakes knows a node."""

    file_lines: list[bytes]

    @cached_property
    def _in_full(self) -> ast.FunctionDef:
        text = b"".join(self.file_lines[self.lineno - 1 : self.end_lineno])
        # With two lines above it, none of its comments is taken for the name of an encoding.
        tree = parse_quietly((b"\nif 1:\n" if self.col_offset else b"\n\n") + text)
        ast.increment_lineno(tree, self.lineno - 3)
        return next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))

    @cached_property
    def args(self) -> ast.arguments:  # type: ignore[override]
        return self._in_full.args

    @cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        return self._in_full.body

    def __copy__(self) -> FunctionDef:
        twin = FunctionDef.__new__(FunctionDef)
        vars(twin).update(vars(self))
        return twin
