"""The functions and classes of a Python or C-like file, as tree-sitter finds them."""

from __future__ import annotations

import bisect
import functools

import tree_sitter
from msgspec import Struct

from backport.syntax.languages import Language, language_of
from backport.syntax.parse import compile_query, parse


class Definition(Struct, frozen=True):
    """`name` is dotted, as in `Class.method`, in every language. Lines count from 1 and include both ends."""

    name: str
    first_line: int
    last_line: int
    start_byte: int
    end_byte: int
    depth: int = 0


def _query(language: Language) -> tree_sitter.Query:
    kinds = " ".join(f"({kind} body: (_))" for kind in sorted(language.definitions))
    return compile_query(language.grammar, f"[{kinds}] @definition")


@functools.lru_cache(maxsize=32)
def outline(path: str, data: bytes) -> tuple[Definition, ...]:
    """A file's definitions, an outer one before those inside it. Empty for a file in another language."""
    language = language_of(path)
    if language is None:
        return ()
    nodes = tree_sitter.QueryCursor(_query(language)).captures(parse(language, data).root_node).get("definition", [])
    found: list[Definition] = []
    enclosing: list[Definition] = []
    for node in sorted(nodes, key=lambda node: (node.start_byte, -node.end_byte)):
        while enclosing and enclosing[-1].end_byte <= node.start_byte:
            enclosing.pop()
        if name := _name(node):
            name = f"{enclosing[-1].name}.{name}" if enclosing else name
            lines = node.start_point[0] + 1, node.end_point[0] + 1
            found.append(Definition(name, *lines, node.start_byte, node.end_byte, len(enclosing)))
            enclosing.append(found[-1])
    return tuple(found)


def _name(node: tree_sitter.Node) -> str:
    """The name that a node defines. C nests it in a declarator for each `*`, `&` and parameter list."""
    name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
    while name is not None and name.type.endswith("declarator") and name.named_children:
        name = name.child_by_field_name("declarator") or name.named_children[-1]
    return (name.text or b"").decode(errors="replace").replace("::", ".") if name else ""


def definition_at(path: str, data: bytes, line: int) -> str | None:
    """The name of the innermost definition that holds a line, counted from 1."""
    definitions = outline(path, data)
    index = bisect.bisect_right(definitions, line, key=lambda definition: definition.first_line) - 1
    # Walking back ends at the first top-level definition, since nothing before it can hold the line.
    while index >= 0 and definitions[index].last_line < line:
        if not definitions[index].depth:
            return None
        index -= 1
    return definitions[index].name if index >= 0 else None
