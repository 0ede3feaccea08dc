"""Finds the syntax that needs a later Python than 3.7.

It reads tree-sitter's tree, so the answer does not depend on the interpreter that runs this tool. `ast.parse` with
`feature_version` would: it cannot read what is newer than itself, and passes newer f-strings and subscripts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from backport.check.python.scopes import touches
from backport.syntax.languages import PYTHON
from backport.syntax.parse import parse


class Feature(NamedTuple):
    """Syntax that came with Python 3.`minor`."""

    minor: int
    name: str


_BY_NODE = {
    "named_expression": Feature(8, "`:=`"),
    "positional_separator": Feature(8, "`/` among parameters"),
    "match_statement": Feature(10, "`match`"),
    "except_group_clause": Feature(11, "`except*`"),
    "type_alias_statement": Feature(12, "the `type` statement"),
}
_BUILTIN_GENERICS = frozenset({b"list", b"dict", b"set", b"frozenset", b"tuple", b"type"})


def features_in(data: bytes, lines: Sequence[int] | None = None) -> Iterator[tuple[Feature, int]]:
    """Each feature with its line: in the whole file, or in the code that holds one of the sorted `lines`."""
    root = parse(PYTHON, data).root_node
    is_postponed = postpones_annotations(data)
    waiting = [(root, True)]
    while waiting:
        node, is_evaluated = waiting.pop()
        if lines is not None and not touches(lines, node.start_point[0] + 1, node.end_point[0] + 1):
            continue
        if feature := _syntax_of(node) or (_type_expression_of(node) if is_evaluated else None):
            yield feature, node.start_point[0] + 1
        for child in reversed(node.named_children):
            waiting.append((child, is_evaluated and not _is_never_evaluated(child, node, is_postponed)))


def postpones_annotations(data: bytes) -> bool:
    statements = parse(PYTHON, data).root_node.named_children
    return any(node.type == "future_import_statement" and b"annotations" in _text(node) for node in statements)


def _text(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def _syntax_of(node: Node) -> Feature | None:
    kind = node.type
    if kind == "type_alias_statement" and _text(node.child_by_field_name("left")).startswith(b"("):
        return None  # The grammar misreads `type(x).name = value`.
    if kind in ("function_definition", "class_definition") and node.child_by_field_name("type_parameters"):
        return Feature(12, "a list of type parameters")
    if kind == "except_clause":
        marks = {child.type for child in node.children}
        if "*" in marks:
            return _BY_NODE["except_group_clause"]
        return Feature(14, "`except A, B` without brackets") if "," in marks else None
    if kind == "with_clause" and node.children[0].type == "(" and len(node.named_children) > 1:
        has_target = any(part.type == "as_pattern" for item in node.named_children for part in item.named_children)
        return Feature(9, "`with (a as x, b)`") if has_target else None
    if kind == "subscript" and any(child.type == "list_splat" for child in node.named_children):
        return Feature(11, "`*` in a subscript")
    if kind == "splat_type" or (kind == "type" and node.children[0].type == "list_splat"):
        return Feature(11, "`*` in an annotation")
    return _string_syntax_of(node) if kind == "string" else _BY_NODE.get(kind)


def _string_syntax_of(string: Node) -> Feature | None:
    prefix, quote = _text(string.children[0]).rstrip(b"'\"").lower(), _text(string.children[-1])
    if b"t" in prefix:
        return Feature(14, "a template string")
    fields = [child for child in string.named_children if child.type == "interpolation"]
    for field in fields:
        code = _text(field.child_by_field_name("expression"))
        if quote and quote in code:
            return Feature(12, "an f-string's own quote inside its braces")
        if b"\\" in code or (len(quote) == 1 and b"\n" in _text(field).replace(b"\\\r\n", b"").replace(b"\\\n", b"")):
            return Feature(12, "a backslash or a line break inside an f-string's braces")
    is_self_documenting = any(child.type == "=" for field in fields for child in field.children)
    return Feature(8, "`=` in an f-string") if is_self_documenting else None


def _type_expression_of(node: Node) -> Feature | None:
    """These parse in any Python, and raise a TypeError in an older one."""
    if node.type in ("subscript", "generic_type") and _text(node.children[0]) in _BUILTIN_GENERICS:
        return Feature(9, f"`{_text(node.children[0]).decode()}[...]`") if _is_in_annotation(node) else None
    is_union = node.type == "union_type" or (node.type == "binary_operator" and node.children[1].type == "|")
    if is_union and (_is_in_annotation(node) or _is_class_argument(node) or b"None" in map(_text, node.children)):
        return Feature(10, "`X | Y` between types")
    return None


def _is_in_annotation(node: Node) -> bool:
    """A call inside an annotation, as in `Annotated[int, flags(A | B)]`, takes values and not types."""
    parent = node.parent
    while parent and parent.type not in ("type", "call"):
        parent = parent.parent
    return parent is not None and parent.type == "type"


def _is_class_argument(node: Node) -> bool:
    call = node.parent.parent if node.parent and node.parent.type == "argument_list" else None
    is_test_of_class = call is not None and _text(call.children[0]) in (b"isinstance", b"issubclass")
    return is_test_of_class and node.prev_named_sibling is not None


def _is_never_evaluated(node: Node, parent: Node, postpones_annotations: bool) -> bool:
    """Whether Python only parses this: a postponed or a local variable's annotation, or code for other versions."""
    if parent.type == "if_statement" and node.type in ("block", "else_clause", "elif_clause"):
        condition = _text(parent.child_by_field_name("condition"))
        return b"version_info" in condition or (node.type == "block" and condition.endswith(b"TYPE_CHECKING"))
    if node.type != "type" or postpones_annotations:
        return node.type == "type"
    owner = parent if parent.type == "assignment" else None
    while owner and owner.type not in ("function_definition", "class_definition"):
        owner = owner.parent
    return owner is not None and owner.type == "function_definition"
