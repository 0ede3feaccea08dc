"""Parses a fork's Python, also where it is newer than the interpreter that runs this tool."""

from __future__ import annotations

import ast
import gc
from typing import TYPE_CHECKING

from msgspec import Struct

from backport.syntax.large_python import parse_module
from backport.syntax.python_ast import PARSE_ERRORS, without_warnings
from backport.syntax.splices import Splice, spliced

if TYPE_CHECKING:
    from tree_sitter import Node


class ParsedFile(Struct, frozen=True):
    """A file's syntax tree, or else its error.

    `text` is what was parsed, with the same line numbers as the file. `type_parameters` were taken out of it.
    """

    tree: ast.Module | None
    text: bytes
    error: SyntaxError | None = None
    type_parameters: frozenset[str] = frozenset()


def parse_source(data: bytes) -> ParsedFile:
    try:
        return ParsedFile(_parse(data), data)
    except PARSE_ERRORS as failure:
        error = _as_syntax_error(failure)
    text, names = _as_python_310(data)
    try:
        return ParsedFile(_parse(text), text, None, names) if text != data else ParsedFile(None, data, error)
    except PARSE_ERRORS as failure:
        return ParsedFile(None, data, _as_syntax_error(failure))


def compile_error(tree: ast.Module) -> SyntaxError | None:
    """What only the compiler sees, such as a repeated keyword or a `break` outside a loop. Nothing is run."""
    try:
        with without_warnings():
            compile(tree, "<fork>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except PARSE_ERRORS:  # The tree is too deep to hand back to the compiler, which says nothing against the code.
        pass
    return None


def _parse(data: bytes) -> ast.Module:
    """Parses with the garbage collector off. It would take twice as long as the parser, and find nothing to free."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return parse_module(data)
    finally:
        gc.freeze()  # With the next call, this moves the tree straight into the oldest generation.
        gc.unfreeze()
        if collecting:
            gc.enable()


def _as_syntax_error(failure: BaseException) -> SyntaxError:
    return failure if isinstance(failure, SyntaxError) else SyntaxError(str(failure) or "it is nested too deeply")


def _as_python_310(data: bytes) -> tuple[bytes, frozenset[str]]:
    """Rewrite the syntax of Python 3.11 to 3.14 into 3.10's. Whatever is really wrong stays wrong."""
    from backport.syntax.languages import PYTHON
    from backport.syntax.parse import parse

    changes: list[Splice] = []
    names: set[str] = set()
    waiting = [parse(PYTHON, data).root_node]
    while waiting:
        node = waiting.pop()
        changes += _rewrites_for_310(node, names)
        if node.type not in ("string", "concatenated_string"):
            waiting += node.named_children
    return spliced(data, changes, on_overlap="keep-outer"), frozenset(names)


def _rewrites_for_310(node: Node, names: set[str]) -> list[Splice]:
    kind, children = node.type, node.children
    if kind in ("function_definition", "class_definition"):
        parameters = node.child_by_field_name("type_parameters")
        return [_drop_type_parameters(parameters, names)] if parameters else []
    if kind == "type_alias_statement" and node.named_children:
        left = node.named_children[0]
        generic = [child for part in left.named_children for child in part.children if child.type == "type_parameter"]
        return [Splice(node.start_byte, left.start_byte), *(_drop_type_parameters(child, names) for child in generic)]
    if kind in ("string", "concatenated_string") and not node.has_error:
        strings = children if kind == "concatenated_string" else [node]
        if any(part.type == "interpolation" for string in strings for part in string.children):
            return [Splice(node.start_byte, node.end_byte, b'"""%b"""' % (b"\n" * (node.text or b"").count(b"\n")))]
    if kind in ("except_clause", "except_group_clause"):
        found = [Splice(child.start_byte, child.end_byte, b" ") for child in children if child.type == "*"]
        found += [Splice(child.end_byte - 1, child.end_byte, b" ") for child in children if child.type == "except*"]
        return found + [Splice(child.start_byte, child.end_byte, b" or ") for child in children if child.type == ","]
    if kind in ("subscript", "type_parameter", "type"):
        stars = [child.children[0] for child in children if child.type in ("list_splat", "splat_type")]
        return [Splice(star.start_byte, star.end_byte) for star in stars]
    return []


def _drop_type_parameters(parameters: Node, names: set[str]) -> Splice:
    for parameter in parameters.named_children:
        name = (parameter.text or b"").decode(errors="replace").lstrip("*")
        names.add(name.partition(":")[0].partition("=")[0].strip())
    return Splice(*parameters.byte_range, b" \\\n" * (parameters.text or b"").count(b"\n"))
