"""The `outputs` rule: a function of upstream's returns one value more than the fork's.

That value is taken out of returns, unpackings, annotations, parameters and call arguments.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from backport.adapt.code import (
    Code,
    Rewrite,
    children_of,
    enclosing,
    function_name_of,
    is_field,
    last_name,
    node_text,
    node_type,
)
from backport.formats.rules import OutputRule
from backport.syntax.splices import Splice

if TYPE_CHECKING:
    from tree_sitter import Node

_TUPLES = ("expression_list", "tuple")
_TARGETS = ("pattern_list", "tuple_pattern", "list_pattern")
_PARAMETERS = ("default_parameter", "typed_default_parameter", "typed_parameter")


def rewrite_outputs(rule: OutputRule, code: Code) -> Rewrite:
    return _Outputs(rule, code).run()


class _Outputs:
    """Upstream's functions return `count` values, of which the fork lacks the one at index `gap`."""

    def __init__(self, rule: OutputRule, code: Code) -> None:
        self.rule = rule
        self.code = code
        self.count, self.gap = rule.outputs.upstream, rule.outputs.missing - 1
        self.rewrite = Rewrite()
        self.mentions = code.identifiers(rule.names)
        # A function of this file that hands the same results on is one of them.
        returned = (_returned_tuple(node) for node in self.mentions)
        forwarding = (
            enclosing(found, "function_definition") for found in returned if self._includes_missing_output(found)
        )
        self.functions = {
            *rule.functions,
            *(node_text(found.child_by_field_name("name")) for found in forwarding if found),
        }
        self.receivers = self.functions | set(rule.passed_to)

    def run(self) -> Rewrite:
        for node in list(self.mentions):
            self._drop_if_handed_on(node)
        for node in self.code.identifiers(self.functions):
            callee = node.parent if is_field(node, "attribute") else node
            if node_type(node.parent) == "function_definition" and node.parent:
                self._definition(node.parent)
            elif callee and callee.parent and is_field(callee, "function"):
                self._call(callee.parent)
        for node in self.mentions:
            if not self.rewrite.covers(node):
                self._refuse_use(_statement(node), node_text(node))
        return self.rewrite

    def _includes_missing_output(self, results: Node | None) -> bool:
        found = children_of(results)
        return len(found) == self.count and last_name(found[self.gap]) in self.rule.names

    def _drop(self, item: Node) -> None:
        self.rewrite.splices.append(self.code.removal_of(item))

    def _refuse_use(self, node: Node, name: str) -> None:
        self.rewrite.refuse(node, f"the change needs {name}, an output that the fork's {self.rule.functions[0]} lacks")

    def _drop_if_handed_on(self, node: Node) -> None:
        """Drops a mention that only hands the value on."""
        item = _with_owner_and_subscripts(node)
        parent = item.parent
        if parent and (
            parent.type == "keyword_argument" or (parent.type in _PARAMETERS and children_of(parent)[0] == item)
        ):
            # The value of another keyword is put to a use that the fork may well have.
            if node_text(children_of(parent)[0]) not in self.rule.names:
                return
            item, parent = parent, parent.parent
        if node_type(parent) in ("argument_list", "parameters") and function_name_of(parent) in self.receivers:
            self._drop(item)
        elif (
            node_type(parent) in (*_TUPLES, *_TARGETS)
            and self._includes_missing_output(parent)
            and children_of(parent)[self.gap] == item
        ):
            if node_type(parent) in _TARGETS or _returned_tuple(node):
                self._drop(item)
        elif parent and parent.type == "assignment" and is_field(item, "left") and self._only_declares(parent):
            start = self.code.data.rfind(b"\n", 0, parent.start_byte) + 1
            end = self.code.data.find(b"\n", parent.end_byte) + 1 or len(self.code.data)
            if not self.code.data[start : parent.start_byte].strip() and b";" not in self.code.data[start:end]:
                self.rewrite.splices.append(Splice(start, end))

    def _only_declares(self, assignment: Node) -> bool:
        """Whether an assignment only declares a field for the value or a view of it, in a block that has more."""
        block = assignment.parent.parent if assignment.parent else None
        value = assignment.child_by_field_name("right")
        is_view = (
            last_name(value) in self.rule.names and node_type(assignment.child_by_field_name("left")) == "identifier"
        )
        return len(children_of(block)) > 1 and (
            is_view or (value is None and function_name_of(block) in self.receivers)
        )

    def _definition(self, function: Node) -> None:
        annotated = _annotated_results(function.child_by_field_name("return_type"))
        if len(annotated) == self.count:
            self._drop(annotated[self.gap])
        for node in self._within(function, "return"):
            results = next(iter(children_of(node.parent)), None)
            if results is None or results.type not in _TUPLES or enclosing(node, "function_definition") != function:
                continue
            found = children_of(results)
            if len(found) == self.count - 1:
                self.rewrite.already_adapted.append(results.start_point[0])
            elif len(found) == self.count and not self._includes_missing_output(results):
                self._drop(found[self.gap])

    def _call(self, call: Node) -> None:
        arguments = children_of(call.child_by_field_name("arguments"))
        positional = [item for item in arguments if not item.type.endswith(("keyword_argument", "splat"))]
        gap = self.rule.arguments
        is_upstream = any(map(self.rewrite.covers, arguments))
        if (
            gap
            and len(positional) == gap.upstream
            and not is_upstream
            and function_name_of(call.children[-1]) in self.rule.functions
        ):
            self._drop(positional[gap.missing - 1])
            is_upstream = True
        value = _bracketed(call)
        holder = value.parent.child_by_field_name("left") if value.parent and is_field(value, "right") else None
        uses = self._within(_scope(call), node_text(holder)) if node_type(holder) == "identifier" else [value]
        for use in uses:
            self._use(use, is_upstream)

    def _use(self, value: Node, is_upstream: bool) -> None:
        """Adjusts what is done with all the results together."""
        parent = value.parent
        if parent and parent.type == "assignment" and is_field(value, "right"):
            self._unpacking(parent.child_by_field_name("left"), is_upstream)
        elif parent and parent.type == "subscript" and is_field(value, "value"):
            self._subscript(parent, is_upstream)

    def _unpacking(self, targets: Node | None, is_upstream: bool) -> None:
        found = children_of(targets) if node_type(targets) in _TARGETS else []
        stars = [index for index, item in enumerate(found) if item.type == "list_splat_pattern"]
        position = self.gap
        if stars and is_upstream:
            position = self.gap if self.gap < stars[0] else self.gap - self.count + len(found)
            if position <= stars[0] <= self.gap:
                return self._follow_variable(children_of(found[stars[0]])[0])
        elif stars or len(found) != self.count:
            if len(found) == self.count - 1 and not stars:
                self.rewrite.already_adapted.append(found[0].start_point[0])
            return None
        self._drop(found[position])
        return self._follow_variable(found[position])

    def _follow_variable(self, target: Node) -> None:
        """Treats the variable that the missing output was unpacked into as one more of its names."""
        if target.type != "identifier":
            if last_name(target) not in self.rule.names:
                self._refuse_use(target, node_text(target))
        elif node_text(target) != "_":
            self.mentions += [node for node in self._within(_scope(target), node_text(target)) if node != target]

    def _subscript(self, subscript: Node, is_upstream: bool) -> None:
        index = children_of(subscript)[-1]
        number = int(node_text(index)) if re.fullmatch(r"-?\d{1,3}", node_text(index)) else None
        if not is_upstream and number != self.count - 1:
            return
        if number is None or number % self.count == self.gap:
            self._refuse_use(_statement(subscript), self.rule.names[0])
        elif number > self.gap:
            self.rewrite.replace(index, str(number - 1))
        elif number < 0 and number % self.count < self.gap:
            self.rewrite.replace(index, str(number + 1))

    def _within(self, scope: Node, word: str) -> Iterator[Node]:
        for found in re.compile(rb"\b%b\b" % re.escape(word.encode())).finditer(self.code.data, *scope.byte_range):
            node = scope.descendant_for_byte_range(*found.span())
            if node and node.type in ("identifier", "return") and not is_field(node, "attribute"):
                yield node


def _with_owner_and_subscripts(node: Node) -> Node:
    """A name with its owner and its subscripts: `self.name[:count]`."""
    while node.parent and (
        is_field(node, "attribute") or (node.parent.type == "subscript" and is_field(node, "value"))
    ):
        node = node.parent
    return node


def _bracketed(node: Node) -> Node:
    while node.parent and node.parent.type == "parenthesized_expression":
        node = node.parent
    return node


def _returned_tuple(mention: Node) -> Node | None:
    results = _with_owner_and_subscripts(mention).parent
    return results if results and results.type in _TUPLES and node_type(results.parent) == "return_statement" else None


def _annotated_results(annotation: Node | None) -> list[Node]:
    """The items of `tuple[...]`, which the grammar reads as a generic type or as a subscript."""
    inner = next(iter(children_of(annotation)), None)
    parts = children_of(inner)
    if not parts or last_name(parts[0]).lower() != "tuple":
        return []
    return children_of(parts[-1]) if node_type(inner) == "generic_type" else parts[1:]


def _scope(node: Node) -> Node:
    return enclosing(node, "function_definition", "module") or node


def _statement(node: Node) -> Node:
    """The simple statement around a node, or its part of a compound one's first lines."""
    while node.parent and node.parent.type not in ("block", "module"):
        if any(child.type == "block" for child in node.parent.children):
            break
        node = node.parent
    return node
