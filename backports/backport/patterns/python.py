"""Patterns for Python, matched on the syntax tree."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from backport.errors import InputError
from backport.patterns.model import (
    Capture,
    Pattern,
    PatternMatch,
    SearchArea,
    StepLimit,
    Undecidable,
    comments_and_holes,
    hole_name,
    indent_at,
    outermost,
)
from backport.patterns.python_source import ParsedArea, expressions, parse_area
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly
from backport.syntax.tokens import PYTHON_LEXICON

_HOLES_AND_COMMENTS = comments_and_holes(PYTHON_LEXICON.comment_or_literal)
_ONE, _RUN = "__backport_one_", "__backport_run_"
_IGNORED = frozenset({"ctx", "kind", "type_comment", "type_params"})
_OPTIONAL = frozenset({"decorator_list", "returns", "annotation"})
_OPERATORS = (ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Await)
_LOOSE = (*_OPERATORS, ast.Lambda, ast.NamedExpr, ast.Yield, ast.YieldFrom)

Captures = dict[str, Capture]


def _holes_as_names(text: str, star: str) -> str:
    """The pattern as valid Python, with a made-up name for each hole and `star` before each run."""

    def identifier(found: re.Match[str]) -> str:
        if not found["hole"]:
            return found[0]
        return (star + _RUN if found["hole"].startswith("$$$") else _ONE) + hole_name(found["hole"])

    return _HOLES_AND_COMMENTS.sub(identifier, text)


def _parse_with_holes(text: str) -> tuple[str, list[ast.stmt]]:
    """The pattern as valid Python, and its statements.

    A run is `*name` among arguments, a bare name among parameters and imports, and `**name` in a dictionary.
    """
    failures = []
    for star in ("*", "", "**"):
        spelled = _holes_as_names(text, star)
        try:
            return spelled, parse_quietly(spelled).body
        except PARSE_ERRORS as error:
            failures.append(error)
    reason = getattr(failures[0], "msg", None) or type(failures[0]).__name__
    raise InputError(f"is not valid Python: {reason}", hint="Write an expression or whole statements.")


def _run_name(item: Any) -> str | None:
    """The name of the `$$$` hole that this item of a list is, if it is one."""
    if isinstance(item, tuple):  # A parameter with its default, or a dictionary's value with its key.
        item = item[0]
    while isinstance(item, (ast.Expr, ast.Starred, ast.keyword)):
        item = item.value
    word = getattr(item, {ast.Name: "id", ast.arg: "arg", ast.alias: "name"}.get(type(item), ""), "")
    return word.removeprefix(_RUN) if word.startswith(_RUN) else None


def _parameters(node: ast.arguments) -> list[tuple[ast.arg, ast.expr | None]]:
    positional = [*node.posonlyargs, *node.args]
    defaults = [*[None] * (len(positional) - len(node.defaults)), *node.defaults]
    listed = [*positional, node.vararg, *node.kwonlyargs, node.kwarg]
    paired = zip(listed, [*defaults, None, *node.kw_defaults, None], strict=True)
    return [(parameter, default) for parameter, default in paired if parameter]


def _needs_brackets(node: ast.AST, text: bytes) -> bool:
    return isinstance(node, _LOOSE) or (isinstance(node, ast.Tuple) and not text.startswith(b"("))


def _parses(code: bytes) -> bool:
    try:
        parse_quietly(code)
    except PARSE_ERRORS:
        return False
    return True


class PythonPattern(Pattern):
    holes_and_comments = _HOLES_AND_COMMENTS

    def __init__(self, text: str) -> None:
        _, self.statements = _parse_with_holes(text)
        if not self.statements:
            raise InputError("the pattern is empty")
        first = self.statements[0]
        if _run_name(first) is not None or _run_name(self.statements[-1]) is not None:
            raise InputError("a pattern cannot start or end with `$$$`", hint="It fits among other code anyway.")
        self.expression = first.value if len(self.statements) == 1 and isinstance(first, ast.Expr) else None

    def find(self, area: SearchArea) -> list[PatternMatch]:
        source = parse_area(area)
        matcher = _Matcher(source, StepLimit(area.path))
        try:
            return outermost([match for block in source.blocks() for match in self._in_block(block, matcher)])
        except RecursionError as error:
            raise Undecidable("is nested too deeply to search", where=area.path) from error

    def _in_block(self, block: list[ast.stmt], matcher: _Matcher) -> Iterator[PatternMatch]:
        span = matcher.source.span
        for index, statement in enumerate(block):
            if self.expression is None:
                for end, captured in matcher.prefix(self.statements, block, index, {}):
                    whole = span(statement, block[end - 1])
                    yield PatternMatch(whole, whole, captured)
                    break
                continue
            for node, parent in expressions(statement):
                for captured in matcher.one(self.expression, node, {}):
                    applied = isinstance(parent, (ast.Attribute, ast.Subscript, ast.Starred)) and parent.value is node
                    is_operand = applied or isinstance(parent, _OPERATORS) or getattr(parent, "func", None) is node
                    yield PatternMatch(span(node), span(statement), captured, is_operand)
                    break

    def fits_template(self, template: str) -> bool:
        data = _parse_with_holes(textwrap.dedent(template))[0].encode()
        return bool(self.find(SearchArea("replacement", data, (0, len(data)))))

    def needs_brackets(self, code: bytes) -> bool:
        try:
            body = parse_quietly(code).body
        except PARSE_ERRORS:
            return False
        return len(body) == 1 and isinstance(body[0], ast.Expr) and _needs_brackets(body[0].value, code)


class _Matcher:
    """Fits a pattern's nodes, `wanted`, to the fork's, `found`.

    Each method yields every way to extend the captures so that they fit.
    """

    def __init__(self, source: ParsedArea, budget: StepLimit) -> None:
        self.source = source
        self.budget = budget

    def one(self, wanted: Any, found: Any, captured: Captures) -> Iterator[Captures]:
        if isinstance(wanted, ast.Name) and wanted.id.startswith(_ONE):
            if isinstance(found, ast.expr):
                yield from self._bind(wanted.id.removeprefix(_ONE), [found], captured)
        elif isinstance(wanted, str) and wanted.startswith(_ONE):
            if isinstance(found, str):
                yield from self._bind(wanted.removeprefix(_ONE), [found], captured)
        elif type(wanted) is not type(found):
            return
        elif isinstance(wanted, list):
            yield from (extended for end, extended in self.prefix(wanted, found, 0, captured) if end == len(found))
        elif isinstance(wanted, tuple):
            yield from self._all(list(zip(wanted, found, strict=True)), captured)
        elif isinstance(wanted, ast.Call):
            yield from self._call(wanted, found, captured)
        elif isinstance(wanted, ast.arguments):
            yield from self.one(_parameters(wanted), _parameters(found), captured)
        elif isinstance(wanted, ast.Dict):
            entries = (list(zip(node.values, node.keys, strict=True)) for node in (wanted, found))
            yield from self.one(next(entries), next(entries), captured)
        elif isinstance(wanted, ast.AST):
            fields = (item for item in ast.iter_fields(wanted) if item[0] not in _IGNORED)
            pairs = [(value, getattr(found, name)) for name, value in fields if value or name not in _OPTIONAL]
            yield from self._all(pairs, captured)
        elif wanted == found:
            yield captured

    def prefix(
        self, wanted: list[Any], found: list[Any], at: int, captured: Captures
    ) -> Iterator[tuple[int, Captures]]:
        """Fits all of `wanted` from `found[at]` on, and also yields where it ended. Shorter runs come first."""
        self.budget.spend()
        if not wanted:
            yield at, captured
        elif (name := _run_name(wanted[0])) is not None:
            for end in range(at, len(found) + 1):
                for last, rest in self.prefix(wanted[1:], found, end, captured):
                    yield from ((last, extended) for extended in self._bind(name, found[at:end], rest))
        elif at < len(found):
            for extended in self.one(wanted[0], found[at], captured):
                yield from self.prefix(wanted[1:], found, at + 1, extended)

    def _all(self, pairs: Sequence[tuple[Any, Any]], captured: Captures) -> Iterator[Captures]:
        if not pairs:
            yield captured
            return
        for extended in self.one(*pairs[0], captured):
            yield from self._all(pairs[1:], extended)

    def _call(self, wanted: ast.Call, found: ast.Call, captured: Captures) -> Iterator[Captures]:
        """Fits a call. Keywords fit in any order, and those that the pattern does not name are left for a run."""
        for extended in self.one(wanted.func, found.func, captured):
            for left, named in self._keywords(wanted.keywords, found.keywords, extended):
                yield from self.one(wanted.args, [*found.args, *left], named)

    def _keywords(
        self, wanted: list[ast.keyword], found: list[ast.keyword], captured: Captures
    ) -> Iterator[tuple[list[ast.keyword], Captures]]:
        self.budget.spend()
        if not wanted:
            yield found, captured
            return
        for index, keyword in enumerate(found):
            for extended in self.one(wanted[0], keyword, captured):
                yield from self._keywords(wanted[1:], found[:index] + found[index + 1 :], extended)

    def _bind(self, name: str, items: list[Any], captured: Captures) -> Iterator[Captures]:
        if not name:
            yield captured
            return
        capture = self._capture(items)
        if name not in captured:
            yield {**captured, name: capture}
        elif captured[name].key == capture.key:
            yield captured

    def _capture(self, items: list[Any]) -> Capture:
        if not items:
            return Capture("", b"")
        if isinstance(items[0], str):
            return Capture(items[0], items[0].encode())
        nodes = [node for item in items for node in (item if isinstance(item, tuple) else [item]) if node]
        key = "\n".join(map(ast.unparse, nodes))
        nodes.sort(key=self.source.span)
        indent = indent_at(self.source.data, self.source.span(nodes[0])[0])
        text = self.source.text(nodes[0], nodes[-1])
        if isinstance(items[0], (tuple, ast.stmt)):
            return Capture(key, text, indent)
        if len(nodes) == 1:
            # Lines that were held together by brackets around them need their own.
            whole = not isinstance(nodes[0], ast.expr) or b"\n" not in text or _parses(text)
            return Capture(key, text if whole else b"(%b)" % text, indent, whole and _needs_brackets(nodes[0], text))
        # The slice keeps the layout, unless it cuts a bracket or takes in a keyword that the pattern names.
        joined = b", ".join(map(self.source.text, nodes))
        same = _parses(b"f(%b)" % text) and len({ast.dump(parse_quietly(b"f(%b)" % t)) for t in (text, joined)}) == 1
        return Capture(key, text if same else joined, indent)
