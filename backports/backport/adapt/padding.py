"""The `padding` rule: upstream and the fork mark a padded row with different indices, such as 0 and -1.

It rewrites the constant, the keyword, and comparisons of an index with the value.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from backport.adapt.code import (
    Code,
    Rewrite,
    children_of,
    enclosing,
    is_field,
    is_identifier,
    is_prose,
    last_name,
    node_text,
    node_type,
)
from backport.adapt.renames import rename
from backport.formats.rules import Padding, PaddingRule
from backport.syntax.splices import Splice

if TYPE_CHECKING:
    from tree_sitter import Node

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
# Calls that give the same index in another type or place.
_CONVERSIONS = ("to", "long", "int", "item", "cpu")


def index_pattern(rule: PaddingRule) -> str:
    return "|".join(re.sub(r"\*+", r"\\w*", name).replace("?", r"\w") for name in rule.indices) or "(?!)"


def rewrite_padding(rule: PaddingRule, code: Code) -> Rewrite:
    rewrite = Rewrite()
    _rename_constant(rule, code, rewrite)
    _rename_keyword(rule, code, rewrite)
    if rule.upstream.value != rule.fork.value:
        for node in code.identifiers([index_pattern(rule)]):
            operand = _operand(node)
            _compare(rule, operand, rewrite)
            _check_store(rule, operand, rewrite)
    return rewrite


def _rename_constant(rule: PaddingRule, code: Code, rewrite: Rewrite) -> None:
    upstream, fork = rule.upstream, rule.fork
    for found, node in code.words(upstream.constant) if upstream.constant != fork.constant else ():
        if is_prose(node):
            value = re.compile(rb"( ?= ?| \()%d\b" % upstream.value).match(code.data, found.end())
            told = value[1] + b"%d" % fork.value if value else b""
            rewrite.splices.append(Splice(found.start(), (value or found).end(), fork.constant.encode() + told))
        elif is_identifier(node) and node_type(node.parent) == "assignment" and is_field(node, "left"):
            rewrite.refuse(node, f"the change defines {upstream.constant}, and the fork pads with {fork.constant}")
        elif is_identifier(node):
            rename(rewrite, code, node, fork.constant, only_imports=True)


def _rename_keyword(rule: PaddingRule, code: Code, rewrite: Rewrite) -> None:
    upstream, fork = rule.upstream, rule.fork
    if upstream.keyword is None or fork.keyword is None:
        return
    usual = {"", str(upstream.value), str(fork.value), upstream.constant, fork.constant, upstream.keyword, fork.keyword}
    for found, node in code.words(upstream.keyword):
        value = node.parent.child_by_field_name("value") if node.parent and is_field(node, "name") else None
        if value and _number(value) == upstream.value:
            rewrite.replace(value, str(fork.value))
        if upstream.keyword == fork.keyword:
            continue
        if is_prose(node):
            rewrite.splices.append(Splice(*found.span(), fork.keyword.encode()))
        elif is_identifier(node) and (twin := rename(rewrite, code, node, fork.keyword)):
            values = {node_text(value), node_text(twin.child_by_field_name("value"))}
            if len(values) > 1 and not values <= usual:
                message = f"{upstream.keyword} and {fork.keyword} get different values, and the fork has only one"
                rewrite.refuse(twin.parent or twin, message)


def _operand(node: Node) -> Node:
    """The largest expression around an index variable that is still an index."""
    name = node_text(node)
    while (parent := node.parent) is not None:
        if last_name(parent) == name or (node_type(parent) == "parenthesized_expression") or _selects(parent, node):
            node = parent
        elif last_name(parent) in _CONVERSIONS and parent.parent and is_field(parent, "function"):
            node = parent.parent
        elif (call := parent.parent) and last_name(call.child_by_field_name("function")) == "int":
            node = call
        else:
            break
    return node


def _selects(parent: Node, node: Node) -> bool:
    return parent.type == "subscript" and is_field(node, "value")


def _compare(rule: PaddingRule, index: Node, rewrite: Rewrite) -> None:
    """Rewrites a comparison of the index with upstream's padding value into the same test for the fork's."""
    if node_type(index.parent) not in ("comparison_operator", "binary_expression"):
        return
    right, left = index.next_sibling, index.prev_sibling
    for operator, number, spell in (
        (right, right and right.next_sibling, str),
        (left, left and left.prev_sibling, _MIRRORED.__getitem__),
    ):
        if operator is None or number is None or operator.type not in _MIRRORED:
            continue
        test = spell(operator.type), _number(number)
        if (meaning := _meaning(test, rule.upstream)) is not None:
            new_operator, new_number = _spellings(rule.fork)[meaning][0]
            rewrite.replace(operator, spell(new_operator))
            rewrite.replace(number, str(new_number))
        elif _meaning(test, rule.fork) is not None:
            rewrite.already_adapted.append(index.start_point[0])


def _spellings(padding: Padding) -> dict[str, list[tuple[str, int]]]:
    """The tests of an index under a convention, each with its customary spelling first."""
    value = padding.value
    tests = {
        "padded": [("<=", value), ("<", value + 1)],
        "live": [(">", value), (">=", value + 1)],
        "is": [("==", value)],
        "is not": [("!=", value)],
    }
    return {meaning: sorted(forms, key=lambda form: abs(form[1])) for meaning, forms in tests.items()}


def _meaning(test: tuple[str, int | None], padding: Padding) -> str | None:
    return next((meaning for meaning, forms in _spellings(padding).items() if test in forms), None)


def _check_store(rule: PaddingRule, index: Node, rewrite: Rewrite) -> None:
    """Refuses a bare number that is written into the indices, since it may be padding or a real slot."""
    parent = index.parent
    value = None
    if parent and parent.type == "assignment" and is_field(index, "left") and index.type == "subscript":
        value = parent.child_by_field_name("right")
    elif last_name(parent) in ("fill_", "masked_fill_", "masked_fill") and (call := enclosing(parent, "call")):
        value = next(reversed(children_of(call.child_by_field_name("arguments"))), None)
    elif last_name(parent) == "zero_" and parent and not rule.upstream.value:
        rewrite.refuse(parent, f"the change zeroes {node_text(index)}, and in the fork 0 is a live slot")
    if value and _number(value) == rule.upstream.value:
        rewrite.refuse(
            value, f"the change stores a bare {node_text(value)} in {node_text(index)}, which may be upstream's padding"
        )
    elif value and (_number(value) == rule.fork.value or node_text(value) == rule.fork.constant):
        rewrite.already_adapted.append(value.start_point[0])


def _number(node: Node) -> int | None:
    return int(node_text(node)) if re.fullmatch(r"-?\d", node_text(node)) else None
