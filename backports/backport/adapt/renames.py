"""The `symbols` and `keywords` rules: a name or a parameter is spelt differently in the fork."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backport.adapt.code import (
    Code,
    Rewrite,
    children_of,
    enclosing,
    function_name_of,
    is_field,
    is_identifier,
    is_prose,
    node_text,
    node_type,
)
from backport.formats.rules import KeywordRule, SymbolRule
from backport.syntax.splices import Splice

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = ("argument_list", "parameters", "import_from_statement")
_NAMED_ITEMS = ("keyword_argument", "default_parameter", "typed_default_parameter", "typed_parameter", "dotted_name")


def rewrite_symbol(rule: SymbolRule, code: Code) -> Rewrite:
    rewrite = Rewrite()
    taken = {_function(node) for node in code.identifiers([rule.fork]) if _is_variable(node)}
    for found, node in code.words(rule.upstream):
        if is_prose(node):
            rewrite.splices.append(Splice(*found.span(), rule.fork.encode()))
        elif is_identifier(node) and not _names_module(node):
            if _is_variable(node) and _function(node) in taken - {None}:
                rewrite.refuse(node, f"{rule.upstream} is the fork's {rule.fork}, a name that this code uses already")
            rename(rewrite, code, node, rule.fork, only_imports=True)
    return rewrite


def rewrite_keyword(rule: KeywordRule, code: Code) -> Rewrite:
    """Renames a parameter, in calls of the rule's functions and within their own definitions."""
    rewrite = Rewrite()
    for node in code.identifiers([rule.upstream]):
        if _is_keyword(node):
            applies = function_name_of(enclosing(node, "argument_list")) in rule.functions
        else:
            function = enclosing(node, "function_definition")
            applies = (
                _is_variable(node)
                and function_name_of(function and function.child_by_field_name("body")) in rule.functions
            )
        if applies and (twin := _item_named(_item(node), rule.fork)) and node_type(twin) != "identifier":
            rewrite.refuse(twin.parent or twin, f"this code has both {rule.upstream} and {rule.fork}; the fork has one")
        elif applies:
            rewrite.replace(node, rule.fork)
    return rewrite


def rename(rewrite: Rewrite, code: Code, node: Node, name: str, *, only_imports: bool = False) -> Node | None:
    """Renames an identifier.

    If its list of arguments or imports has the new name already, the item is removed and its namesake returned.
    """
    item = _item(node)
    twin = (
        _item_named(item, name)
        if item and (not only_imports or node_type(item.parent) == "import_from_statement")
        else None
    )
    if item and twin:
        rewrite.splices.append(code.removal_of(item))
    else:
        rewrite.replace(node, name)
    return twin


def _item(node: Node) -> Node | None:
    """The argument, parameter or imported name that this identifier names."""
    item = (
        node.parent
        if node.parent and node_type(node.parent) in _NAMED_ITEMS and children_of(node.parent)[0] == node
        else node
    )
    return item if node_type(item.parent) in _LISTS else None


def _item_named(item: Node | None, name: str) -> Node | None:
    """The item of this name and of the same kind in the list that holds `item`."""
    for other in children_of(item.parent) if item else ():
        is_alike = item is not None and (other.type == "keyword_argument") == (item.type == "keyword_argument")
        if is_alike and node_text(children_of(other)[0] if other.type in _NAMED_ITEMS else other) == name:
            return other
    return None


def _is_keyword(node: Node) -> bool:
    return node_type(node.parent) == "keyword_argument" and is_field(node, "name")


def _is_variable(node: Node) -> bool:
    return node.type == "identifier" and not is_field(node, "attribute") and not _is_keyword(node)


def _names_module(node: Node) -> bool:
    dotted = node.parent
    return dotted is not None and (is_field(dotted, "module_name") or enclosing(node, "import_statement") is not None)


def _function(node: Node) -> int | None:
    function = enclosing(node, "function_definition")
    return function.start_byte if function else None
