"""Finds new parse errors.

The parser expands no macro, so it finds errors in much valid CUDA. Only those that the change brings count.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from backport.check.context import Touched
from backport.check.native.text import code_of, imbalance
from backport.result import Problem
from backport.syntax.languages import Language
from backport.syntax.lines import split_lines
from backport.syntax.parse import parse

_MACRO_LIKE = re.compile(rb"\b_*[A-Z][A-Z0-9]*_[A-Z0-9_]*\b|\b__\w+|^\s*#|\\$", re.MULTILINE)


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
    return _parse_errors(file, language)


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
            is_new = is_plain and _is_local(node, earlier) and not _is_upstreams_text(file, first, last)
        if is_new:
            what = f"`{node.type}` is missing" if node.is_missing else "this is not valid syntax"
            return [
                Problem(kind="syntax-error", message=f"the result does not parse: {what}", path=file.path, line=first)
            ]
    return []


def _is_upstreams_text(file: Touched, first: int, last: int) -> bool:
    """Whether a hunk has these lines with one on each side. Upstream built them, so the parser is at fault."""
    around = b" ".join(b"".join(split_lines(file.new or b"")[max(first - 2, 0) : last + 1]).split())
    return any(around in b" ".join(excerpt.split()) for excerpt in file.upstream_excerpts)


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
