"""Python source as a syntax tree with byte offsets."""

from __future__ import annotations

import ast
import codecs
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from backport.patterns.model import SearchArea, Span, Undecidable, line_start
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly

_ENDS_BLOCK = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class ParsedArea:
    """The syntax tree of a search area.

    The rest of the file is not parsed, so it may have syntax that is too new for this interpreter.
    """

    def __init__(self, area: SearchArea) -> None:
        self.data = area.data
        start = line_start(area.data, area.span[0])
        if start == 0 and area.data.startswith(codecs.BOM_UTF8):
            start = len(codecs.BOM_UTF8)
        code = area.data[start : area.span[1]]
        opener = b"if 1:\n" if area.span[0] > start and code[:1] in b" \t" else b""
        lengths = map(len, (opener + code).splitlines(keepends=True))
        self._starts = [0, *itertools.accumulate(lengths, initial=start - len(opener))]
        try:
            # Bytes that are not UTF-8 become one `?` each, which keeps the offsets.
            text = (opener + code).decode(errors="surrogateescape").encode(errors="replace").decode()
            self.module = parse_quietly(text)
        except PARSE_ERRORS as error:
            line = area.line_at(start) + (getattr(error, "lineno", None) or 1) - 1 - bool(opener)
            raise Undecidable(
                f"cannot be parsed: {getattr(error, 'msg', error)}",
                where=f"{area.path}:{line}",
                hint="Mend the file, or run backport under a Python that is as new as the fork's.",
            ) from error

    def span(self, first: Any, last: Any = None) -> Span:
        last = last or first
        start = self._starts[first.lineno] + first.col_offset
        if getattr(first, "decorator_list", None):
            start = self.data.rindex(b"@", 0, self.span(first.decorator_list[0])[0])
        return start, self._starts[last.end_lineno] + last.end_col_offset

    def text(self, first: Any, last: Any = None) -> bytes:
        start, end = self.span(first, last)
        return self.data[start:end]

    def blocks(self) -> Iterator[list[ast.stmt]]:
        """Every run of statements that can execute: a fix under `if False` or after a `return` is no fix."""
        waiting: list[ast.AST] = [self.module]
        while waiting:
            node = waiting.pop()
            dead = "body" if isinstance(node, (ast.If, ast.While)) and _is_false(node.test) else None
            for name, value in ast.iter_fields(node):
                if name == dead or not isinstance(value, list) or not value:
                    continue
                if isinstance(value[0], ast.stmt):
                    end = next((index for index, item in enumerate(value) if isinstance(item, _ENDS_BLOCK)), len(value))
                    yield value[: end + 1]
                    waiting += value[: end + 1]
                elif isinstance(value[0], (ast.ExceptHandler, ast.match_case)):
                    waiting += value


def _is_false(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_is_false, test.values))
    return isinstance(test, ast.Constant) and not test.value


def expressions(statement: ast.stmt) -> Iterator[tuple[ast.expr, ast.AST]]:
    """The statement's own expressions with their parents.

    Those in f-strings are left out, since their positions are unreliable.
    """
    waiting: list[ast.AST] = [statement]
    while waiting:
        parent = waiting.pop()
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.expr):
                yield child, parent
            if not isinstance(child, (ast.stmt, ast.JoinedStr)):
                waiting.append(child)


parse_area = functools.lru_cache(maxsize=32)(ParsedArea)
