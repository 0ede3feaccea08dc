"""The `imports` rule: a module, or some of its names, has another home in the fork."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from backport.adapt.code import Code, Rewrite, children_of, enclosing, is_field, node_text
from backport.formats.rules import ImportRule
from backport.syntax.lines import line_ending
from backport.syntax.splices import Splice

if TYPE_CHECKING:
    from tree_sitter import Node


def rewrite_import(rule: ImportRule, code: Code) -> Rewrite:
    """Rewrites the module's dotted name. It changes in strings too, since registries and mocks name modules there."""
    rewrite = Rewrite()
    moved = rf"(?=\.(?:{'|'.join(rule.names)})\b)" if rule.names else ""
    for found, _ in code.words(rf"(?<!\.){re.escape(rule.upstream)}{moved}"):
        is_mapped = code.data.startswith(f"{rule.fork}".encode(), found.start()) and rule.fork.startswith(rule.upstream)
        if not is_mapped:
            rewrite.splices.append(Splice(*found.span(), rule.fork.encode()))

    if rule.names:
        _move(rewrite, code, rule.upstream, rule.fork, {name: name for name in rule.names})
    elif "." in rule.upstream and "." in rule.fork:
        (package, _, module), (fork_package, _, fork_module) = rule.upstream.rpartition("."), rule.fork.rpartition(".")
        _move(rewrite, code, package, fork_package, {module: fork_module})
    return rewrite


def _move(rewrite: Rewrite, code: Code, source: str, target: str, names: dict[str, str]) -> None:
    """Takes names out of `from source import`, into a statement of their own if others stay."""
    for _, node in code.words(rf"(?<=from ){re.escape(source)}(?= +import)"):
        statement = enclosing(node, "import_from_statement")
        module = statement.child_by_field_name("module_name") if statement else None
        if statement is None or module is None:
            continue
        imported = [item for item in children_of(statement) if not is_field(item, "module_name")]
        moving = [item for item in imported if _imported_name(item) in names]
        if len(moving) == len(imported):
            rewrite.replace(module, target)
            for item in moving:
                rewrite.replace(item, _renamed_import(item, names))
        elif moving:
            rewrite.splices += _removals(code, imported, moving)
            indent = code.data[statement.start_byte - statement.start_point[1] : statement.start_byte]
            line = f"from {target} import {', '.join(_renamed_import(item, names) for item in moving)}".encode()
            joint = b"; " if indent.strip() else line_ending(code.data) + indent
            rewrite.splices.append(Splice(statement.start_byte, statement.start_byte, line + joint))


def _removals(code: Code, imported: list[Node], moving: list[Node]) -> list[Splice]:
    splices = [code.removal_of(item) for item in moving]
    staying = [item for item in imported if item not in moving]
    if imported[-1] in moving and staying[-1].end_point[0] == imported[-1].end_point[0]:
        splices.append(Splice(staying[-1].end_byte, imported[-1].end_byte))
    return splices


def _imported_name(item: Node) -> str:
    return node_text(item.child_by_field_name("name") or item)


def _renamed_import(item: Node, names: dict[str, str]) -> str:
    """The item under the fork's name, with `as` so that the code below can go on using upstream's."""
    name, bound = names[_imported_name(item)], node_text(item.child_by_field_name("alias") or item)
    return name if name == bound else f"{name} as {bound}"
