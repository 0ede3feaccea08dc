"""Source text as rules see it, the edits that they answer with, and helpers for tree-sitter's nodes."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from backport.syntax.languages import language_of
from backport.syntax.splices import Splice, spliced

if TYPE_CHECKING:
    from tree_sitter import Node

_REST_OF_LINE = re.compile(rb"[ \t]*,?[ \t]*(?:#[^\n]*)?\r?\n")
_DOCSTRING_OPENERS = (b'"""', b"'''")


class Objection(NamedTuple):
    """A reason to stop if the change touches these lines, counted from 0."""

    lines: range
    message: str


@dataclass
class Rewrite:
    """What one rule makes of one text. `already_adapted` lists the lines that are written the fork's way."""

    splices: list[Splice] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)
    already_adapted: list[int] = field(default_factory=list)

    def replace(self, node: Node, text: str) -> None:
        self.splices.append(Splice(node.start_byte, node.end_byte, text.encode()))

    def refuse(self, node: Node, message: str) -> None:
        """Makes it a conflict if the change touches this node."""
        self.objections.append(Objection(range(node.start_point[0], node.end_point[0] + 1), message))

    def covers(self, node: Node) -> bool:
        """Whether a splice replaces this whole node."""
        return any(splice.start <= node.start_byte and node.end_byte <= splice.end for splice in self.splices)

    def applied_to(self, data: bytes) -> bytes:
        """The rewritten text. Of two splices that overlap, the outer one is made."""
        return spliced(data, self.splices, on_overlap="keep-outer")


class Code(Struct, frozen=True, dict=True):
    path: str
    data: bytes

    @functools.cached_property
    def root(self) -> Node | None:
        """The syntax tree, or None in a language that the tool cannot parse."""
        from backport.syntax.parse import parse

        language = language_of(self.path)
        return parse(language, self.data).root_node if language else None

    def words(self, pattern: str) -> Iterator[tuple[re.Match[bytes], Node]]:
        """Each whole word that fits this regular expression, with the smallest node around it."""
        for found in re.finditer(rb"(?<!\w)(?:%b)(?!\w)" % pattern.encode(), self.data):
            if self.root is not None and (node := self.root.descendant_for_byte_range(*found.span())):
                yield found, node

    def identifiers(self, names: Iterable[str]) -> list[Node]:
        return [node for _, node in self.words("|".join(names)) if is_identifier(node)]

    def removal_of(self, item: Node) -> Splice:
        """The splice that takes an item out of a list, with its comma, and with its line if it has that to itself."""
        line_start = self.data.rfind(b"\n", 0, item.start_byte) + 1
        rest = _REST_OF_LINE.match(self.data, item.end_byte)
        if rest and not self.data[line_start : item.start_byte].strip():
            return Splice(line_start, rest.end())
        others = children_of(item.parent)
        index = others.index(item)
        if index + 1 < len(others) and (not rest or not index):
            return Splice(item.start_byte, others[index + 1].start_byte)
        if index:
            return Splice(others[index - 1].end_byte, item.end_byte)
        comma = item.next_sibling
        return Splice(item.start_byte, (comma if comma and comma.type == "," else item).end_byte)


def node_text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def node_type(node: Node | None) -> str:
    return node.type if node else ""


def children_of(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def is_identifier(node: Node) -> bool:
    return node.type.endswith("identifier") and not node.child_count


def is_prose(node: Node) -> bool:
    """Whether the node is a comment or a docstring."""
    string = node.parent if node.type == "string_content" else None
    return node.type == "comment" or bool(
        string
        and node_type(string.parent) == "expression_statement"
        and (string.text or b"").endswith(_DOCSTRING_OPENERS)
    )


def is_field(node: Node, name: str) -> bool:
    """Whether the node is this field of its parent in the grammar, such as the `left` of an assignment."""
    return node.parent is not None and node.parent.child_by_field_name(name) == node


def enclosing(node: Node | None, *kinds: str) -> Node | None:
    while node is not None and node.type not in kinds:
        node = node.parent
    return node


def last_name(node: Node | None) -> str:
    """`c` of `a.b.c`, also through subscripts and brackets, so that `kernel[grid]` is `kernel`."""
    while node is not None and not is_identifier(node):
        if node.type in ("attribute", "field_expression"):
            node = children_of(node)[-1]
        elif node.type in ("subscript", "subscript_expression", "parenthesized_expression", "type") and children_of(
            node
        ):
            node = children_of(node)[0]
        else:
            return ""
    return node_text(node)


def function_name_of(arguments: Node | None) -> str:
    """The name of the function whose arguments or parameters these are."""
    parent = arguments.parent if arguments else None
    return last_name(parent.child_by_field_name("function") or parent.child_by_field_name("name")) if parent else ""
