"""Which names a C-family function declares, how far each reaches, and which of its uses no declaration covers."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct
from tree_sitter import Node

from backport.check.native.text import offsets_of
from backport.syntax.languages import CPP, language_of
from backport.syntax.outline import definition_at
from backport.syntax.parse import parse

Place = Literal["global", "member", "function", "parameters", "directive"]
"""Where a word stands. `function` is a function's body, and `directive` a line for the preprocessor."""

_NAMES = frozenset({"identifier", "type_identifier", "namespace_identifier"})
_SCOPES = frozenset(
    [
        "compound_statement",
        "for_statement",
        "for_range_loop",
        "if_statement",
        "while_statement",
        "switch_statement",
        "catch_clause",
        "lambda_expression",
        "function_definition",
        "field_declaration_list",
        "requires_expression",
    ]
)
_WITH_DECLARATORS = frozenset(
    [
        "declaration",
        "field_declaration",
        "type_definition",
        "for_range_loop",
        "function_definition",
        "parameter_declaration",
        "optional_parameter_declaration",
        "variadic_parameter_declaration",
    ]
)
_WITH_NAME = frozenset(
    [
        "alias_declaration",
        "namespace_alias_definition",
        "optional_type_parameter_declaration",
        "enumerator",
        "class_specifier",
        "struct_specifier",
        "union_specifier",
        "enum_specifier",
    ]
)
_WITH_LAST_NAME = frozenset({"type_parameter_declaration", "variadic_type_parameter_declaration", "using_declaration"})
_PLACES: dict[str, Place] = {
    "compound_statement": "function",
    "field_initializer_list": "function",
    "parameter_list": "parameters",
    "template_parameter_list": "parameters",
    "field_declaration_list": "member",
    "preproc_def": "directive",
    "preproc_function_def": "directive",
    "preproc_include": "directive",
    "preproc_call": "directive",
}


def root_of(path: str, data: bytes) -> Node:
    return parse(language_of(path) or CPP, data).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def place_at(path: str, data: bytes, offset: int) -> Place:
    """The innermost place around a byte, except that all within a function's body is the function's."""
    node = root_of(path, data).descendant_for_byte_range(offset, offset + 1)
    around = [_PLACES[one.type] for one in _ancestors(node) if one.type in _PLACES]
    return "function" if "function" in around and around[0] != "directive" else next(iter(around), "global")


def is_declared_at(path: str, data: bytes, offset: int) -> bool:
    """Whether the name at this byte is one that a declaration introduces."""
    name = root_of(path, data).descendant_for_byte_range(offset, offset + 1)
    return any(name in declared_by(node) for node in _ancestors(name))


def places_of(path: str, data: bytes, word: str) -> set[Place]:
    return {place_at(path, data, offset) for offset in offsets_of(data, word)}


def _ancestors(node: Node | None) -> Iterator[Node]:
    while node := node and node.parent:
        yield node


class Function(Struct, frozen=True, dict=True):
    """A definition that lies in no other function. Its lambdas and local classes are part of it."""

    name: str
    node: Node

    @cached_property
    def template_heads(self) -> list[Node]:
        """The parameter lists of its own template, and of the templates of the classes around it."""
        templates = (one for one in _ancestors(self.node) if one.type == "template_declaration")
        return [head for one in templates if (head := one.child_by_field_name("parameters"))]

    @property
    def may_be_method(self) -> bool:
        return "." in self.name

    @cached_property
    def reach_of_locals(self) -> dict[str, list[range]]:
        """By name, the bytes in which a variable, a parameter or a local type is in scope."""
        reach = defaultdict(list)
        for node, scope in self._nodes:
            for name in declared_by(node) if node != self.node else ():
                start = scope.start_byte if scope.type == "field_declaration_list" else name.start_byte
                reach[text_of(name)].append(range(start, scope.end_byte))
        for name in (name for head in self.template_heads for one in _below(head) for name in declared_by(one)):
            reach[text_of(name)].append(range(*self.node.byte_range))
        return dict(reach)

    @cached_property
    def outside_names(self) -> dict[str, int]:
        """The names that it uses where no local declaration is in scope, each with the first such line."""
        lines: dict[str, int] = {}
        for node, _ in self._nodes:
            if node.type not in _NAMES:
                continue
            is_local = any(node.start_byte in reach for reach in self.reach_of_locals.get(text_of(node), ()))
            if not is_local and not _is_qualified(node):
                lines.setdefault(text_of(node), node.start_point[0] + 1)
        return lines

    @cached_property
    def _nodes(self) -> list[tuple[Node, Node]]:
        """Each node in the order of the text, with the scope in which its declarations end."""
        found, waiting = [], [(self.node, self.node)]
        while waiting:
            node, scope = waiting.pop()
            found.append((node, node if node.type == "for_range_loop" else scope))
            inner = node if node.type in _SCOPES else scope
            waiting += [(child, inner) for child in reversed(node.named_children)]
        return found


@functools.lru_cache(maxsize=8)
def functions_of(path: str, data: bytes) -> list[Function]:
    found, waiting = [], [root_of(path, data)]
    while waiting:
        node = waiting.pop()
        body = node.child_by_field_name("body") if node.type == "function_definition" else None
        if body:
            found.append(Function(definition_at(path, data, body.start_point[0] + 1) or "", node))
        elif node.type not in ("parameter_list", "initializer_list"):
            waiting += reversed(node.named_children)
    return found


def declared_by(node: Node) -> list[Node]:
    """The names that this one node declares."""
    if node.type in _WITH_DECLARATORS:
        return [name for declarator in node.children_by_field_name("declarator") for name in _names_in(declarator)]
    if node.type in _WITH_NAME and (node.child_by_field_name("body") or not node.type.endswith("_specifier")):
        return node.children_by_field_name("name")
    if node.type in _WITH_LAST_NAME:
        return [one for one in _below(node) if one.type in _NAMES][-1:]
    return node.children_by_field_name("left") if node.type == "lambda_capture_initializer" else []


def _names_in(declarator: Node) -> list[Node]:
    """C nests the name in a declarator for each `*`, `&`, `[]`, parameter list and initial value."""
    while declarator.type.endswith("declarator") and declarator.named_children:
        if declarator.type == "structured_binding_declarator":
            return declarator.named_children
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return [declarator] if declarator.type in (*_NAMES, "field_identifier") else []


def _below(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def _is_qualified(name: Node) -> bool:
    """Whether the name follows `::`, and so is never a local's."""
    whole = name.parent if name.parent and name.parent.type in ("template_function", "template_type") else name
    if whole.parent is None or whole.parent.type != "qualified_identifier":
        return False
    return whole.parent.child_by_field_name("scope") != whole or _is_qualified(whole.parent)
