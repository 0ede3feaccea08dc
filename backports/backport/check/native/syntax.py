"""Finds new parse errors and repeated definitions.

The parser expands no macro, so it finds errors in much valid CUDA. Only those that the change brings count.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from backport.check.context import Touched
from backport.check.native.text import code_of, imbalance
from backport.result import Problem
from backport.syntax.languages import Language
from backport.syntax.parse import parse

_MACRO_LIKE = re.compile(rb"\b_*[A-Z][A-Z0-9]*_[A-Z0-9_]*\b|\b__\w+|^\s*#|\\$", re.MULTILINE)
_BLOCKS = ("translation_unit", "declaration_list", "field_declaration_list", "preproc_ifdef", "preproc_if")
_WRAPPERS = ("namespace_definition", "linkage_specification", "class_specifier", "struct_specifier")


def check_syntax(file: Touched, language: Language) -> list[Problem]:
    old, new = file.old or b"", file.new or b""
    before, after = imbalance(old), imbalance(new)
    theirs = [imbalance(image) for image in (file.upstream_old, file.upstream_new) if image is not None]
    for pair, count in after.items():
        # Two branches of a conditional may each open the same block.
        is_upstreams = len(theirs) == 2 and count - before[pair] == theirs[1][pair] - theirs[0][pair]
        if count not in (0, before[pair]) and not (
            b"#el" in new and (is_upstreams or not theirs) and _adds_branch(file)
        ):
            message = f"the change leaves {pair if len(pair) > 2 else f'`{pair}`'} unbalanced"
            return [Problem(kind="syntax-error", message=message, path=file.path, line=file.new_lines[0])]
    return _parse_errors(file, language) or _duplicates(file, language)


def _adds_branch(file: Touched) -> bool:
    return (file.new or b"").count(b"#el") != (file.old or b"").count(b"#el")


def _parse_errors(file: Touched, language: Language) -> list[Problem]:
    new = file.new or b""
    errors = list(_error_nodes(parse(language, new).root_node))
    if not errors:
        return []
    earlier = list(_error_nodes(parse(language, file.old or b"").root_node))
    if len(errors) <= len(earlier):
        return []
    lines, written = code_of(new).split(b"\n"), set(file.new_lines)
    theirs = list(_error_nodes(parse(language, file.upstream_new).root_node)) if file.upstream_new else []
    for node in errors:
        first, last = node.start_point[0] + 1, node.end_point[0] + 1
        if written.isdisjoint(range(first - 1, last + 2)):
            continue
        is_plain = not _MACRO_LIKE.search(b"\n".join(lines[max(first - 2, 0) : last + 1]))
        if file.upstream_new and not earlier and not theirs:
            is_new = True
        elif file.upstream_new:
            is_new = is_plain and _is_local(node, earlier) and not any(_is_same_error(node, other) for other in theirs)
        else:
            is_new = is_plain and _is_local(node, earlier)
        if is_new:
            what = f"`{node.type}` is missing" if node.is_missing else "this is not valid syntax"
            return [
                Problem(kind="syntax-error", message=f"the result does not parse: {what}", path=file.path, line=first)
            ]
    return []


def _is_local(node: Node, earlier: list[Node]) -> bool:
    """Whether all these errors are short. After a long one the parser is lost, and may report more anywhere."""
    return all(other.end_point[0] - other.start_point[0] < 10 for other in (node, *earlier))


def _is_same_error(node: Node, other: Node) -> bool:
    return node.type == other.type and (node.text or b"").split() == (other.text or b"").split()


def _error_nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.is_error or node.is_missing:
            yield node
        elif node.has_error:
            waiting += node.children[::-1]


def _duplicates(file: Touched, language: Language) -> list[Problem]:
    found = list(_repeated_definitions(parse(language, file.new or b"").root_node))
    known = (
        Counter(name for name, _ in _repeated_definitions(parse(language, file.old or b"").root_node))
        if found
        else Counter()
    )
    return [
        Problem(
            kind="duplicate-definition", message=f"`{name}` is defined twice", path=file.path, line=line, symbol=name
        )
        for name, line in dict(found).items()
        if sum(other == name for other, _ in found) > known[name]
    ]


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
