"""Finds what a change defines a second time in one block: functions, types, variables, fields and `case` labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from backport.check.context import Touched
from backport.check.native.scopes import declared_by, root_of, text_of
from backport.result import Problem

_BLOCKS = ("translation_unit", "declaration_list", "field_declaration_list", "preproc_ifdef", "preproc_if")
_WRAPPERS = ("namespace_definition", "linkage_specification", "class_specifier", "struct_specifier")
# Two branches of an `#if` are alternatives, so each is a list of its own.
_LISTS = (
    *_BLOCKS,
    *("preproc_else", "preproc_elif", "preproc_elifdef"),
    *("compound_statement", "enumerator_list", "parameter_list", "template_parameter_list"),
)


def new_duplicates(file: Touched) -> list[Problem]:
    """Upstream's file builds, so what seems to be twice in it is a misreading."""
    found = _repeated(file.path, file.new or b"", file.new_lines)
    if not found:
        return []
    now = Counter(name for name, _ in _repeated(file.path, file.new or b""))
    before = Counter(name for name, _ in _repeated(file.path, file.old or b""))
    theirs = {name for name, _ in _repeated_names(root_of(file.path, file.upstream_new or b""), None)}
    return [
        Problem(
            kind="duplicate-definition", message=f"`{name}` is defined twice", path=file.path, line=line, symbol=name
        )
        for name, line in dict(found).items()
        if now[name] > before[name] and name not in theirs
    ]


def _repeated(path: str, data: bytes, near_lines: list[int] | None = None) -> list[tuple[str, int]]:
    root = root_of(path, data)
    return [*_repeated_definitions(root), *_repeated_names(root, near_lines)]


def _repeated_names(root: Node, near_lines: list[int] | None) -> Iterator[tuple[str, int]]:
    """Given `near_lines`, it reads only the blocks that hold one of them."""
    waiting = [root]
    while waiting:
        block, seen = waiting.pop(), set()
        first, last = block.start_point[0] + 1, block.end_point[0] + 1
        if near_lines is not None and not any(first <= line <= last for line in near_lines):
            continue
        waiting += block.named_children
        for node in block.named_children if block.type in _LISTS and not block.has_error else ():
            for name in _names_defined_once(node):
                if name in seen:
                    yield name, node.start_point[0] + 1
                seen.add(name)


def _names_defined_once(node: Node) -> list[str]:
    """The names that may not be declared again. A prototype or an `extern` may, and so may a variable at C's top."""
    if node.type == "case_statement":
        return [f"case {text_of(value)}" for value in node.children_by_field_name("value")]
    if node.type in ("type_definition", "alias_declaration", "using_declaration", "function_definition"):
        return []
    if node.type == "for_range_loop":  # Its variables belong to the loop, and not to the block around it.
        return []
    is_inside = node.parent is not None and node.parent.type == "compound_statement"
    if node.type.endswith("_specifier") or text_of(node).startswith("extern"):
        return []
    names = []
    for name in declared_by(node):
        wrappers, parent = set(), name.parent
        while parent and parent != node:
            wrappers.add(parent.type)
            parent = parent.parent
        is_definition = node.type != "declaration" or is_inside or "init_declarator" in wrappers
        if is_definition and wrappers.isdisjoint(("function_declarator", "parenthesized_declarator")):
            names.append(text_of(name))
    return [name for name in names if name not in ("", "_")]


def _repeated_definitions(root: Node) -> Iterator[tuple[str, int]]:
    """Functions and types with the same head in the same block. Overloads differ in their heads."""
    waiting = [root]
    while waiting:
        block, seen = waiting.pop(), set()
        for whole in block.named_children:
            node = whole.named_children[-1] if whole.type == "template_declaration" else whole
            body = node.child_by_field_name("body")
            if node.type in _BLOCKS:
                waiting.append(node)
            elif body and node.type in _WRAPPERS:
                waiting.append(body)
            name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
            if body and name and not node.has_error and node.type != "namespace_definition":
                head = b"".join((whole.text or b"")[: body.start_byte - whole.start_byte].split())
                word = (name.text or b"").partition(b"(")[0].strip(b"*& ").decode(errors="replace")
                if head in seen and not word.isupper():
                    yield word, node.start_point[0] + 1
                seen.add(head)
