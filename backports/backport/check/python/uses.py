"""Finds, on given lines of a module, the imports, attributes and calls that do not resolve in its tree."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from backport.check.python.fields import required_after_optional
from backport.check.python.project import Location
from backport.check.python.scopes import (
    Class,
    DefinitionNode,
    Function,
    ImportBinding,
    Module,
    Namespace,
    bodies,
    header_parts,
    last_name,
    line_span,
    touches,
)
from backport.check.python.signatures import (
    argument_errors,
    count_returned_values,
    launch_signature,
    signature_of,
    tuple_length,
)
from backport.check.python.values import External, Inference, Instance

_CAUGHT_BY = {
    "missing-module": {"ImportError", "ModuleNotFoundError"},
    "missing-name": {"ImportError"},
    "missing-attribute": {"AttributeError"},
    "bad-call": {"TypeError"},
    "field-order": {"TypeError"},
}
_MODULE_ATTRIBUTES = {"__all__", "__dict__", "__doc__", "__file__", "__name__", "__package__", "__path__", "__spec__"}


class Doubt(Enum):
    """How sure it is that the owner of a name, its class or module, really lacks it."""

    NONE = "the owner is known, and everything that it has can be read"
    OPEN = "the owner is known, and may have more than its source shows"
    UNRESOLVED = "the owner is unknown, so it may be a library's"


@dataclass(frozen=True)
class BadUse:
    """An import, an attribute or a call that does not resolve. `word` is what the code spells out.

    Two uses are equal if they have the same fault, wherever they stand.
    """

    kind: str
    symbol: str
    message: str
    word: str = field(compare=False)
    line: int = field(compare=False)
    scope: Namespace = field(compare=False)
    doubt: Doubt = field(default=Doubt.NONE, compare=False)
    owner: Class | Location | None = field(default=None, compare=False)


def find_bad_uses(
    module: Module, lines: Sequence[int], inference: Inference, guarded: bool = False
) -> Iterator[BadUse]:
    """The bad uses in every statement that has one of `lines`, which are sorted.

    A use whose failure the code catches by name is left out, unless `guarded` asks for those too.
    """
    waiting: list[tuple[ast.AST, Namespace, frozenset[str]]] = [
        (node, module, frozenset()) for node in module.body[::-1]
    ]
    while waiting:
        node, scope, caught = waiting.pop()
        first, last = line_span(node)
        if not touches(lines, first, last):
            continue
        inner = [child for body in bodies(node) for child in body]
        if touches(lines, first, max(first, line_span(inner[0])[0] - 1) if inner else last):
            found = _in_statement(node, scope, inference)
            yield from (use for use in found if guarded or caught.isdisjoint(_CAUGHT_BY[use.kind]))
        if isinstance(node, DefinitionNode):
            scope, caught = scope.child(node), frozenset()
        in_body = caught | _caught_exceptions(node)
        for child in reversed(inner):
            is_guarded = line_span(child)[1] <= line_span(node.body[-1])[1] if hasattr(node, "body") else False
            waiting.append((child, scope, in_body if is_guarded else caught))


def _caught_exceptions(node: ast.AST) -> set[str]:
    """The exceptions that a `try` or a `with suppress(...)` expects by name."""
    named = [handler.type for handler in getattr(node, "handlers", ()) if handler.type]
    calls = (item.context_expr for item in getattr(node, "items", ()))
    named += [call for call in calls if last_name(call) in ("suppress", "raises")]
    return {last_name(part) for expression in named for part in ast.walk(expression)}


def _in_statement(statement: ast.AST, scope: Namespace, inference: Inference) -> Iterator[BadUse]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        yield from _in_import(statement, scope, inference)
        return
    if isinstance(statement, ast.AnnAssign) and isinstance(scope, Class):
        yield from _in_fields(scope, statement.lineno, inference)
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        yield from _in_unpacking(statement.targets[0], statement.value, scope, inference)
    nodes = [node for part in header_parts(statement) for node in ast.walk(part)]
    # A function's bindings include the variables of its lambdas and comprehensions. A module's and a class's do not.
    shadowed = set() if isinstance(scope, Function) else set(_inner_variables(nodes))
    for node in nodes:
        if shadowed and _first_name(node) in shadowed:
            continue
        if isinstance(node, ast.Call):
            yield from _in_call(node, scope, inference)
        elif isinstance(node, ast.Attribute) and not (node.attr.startswith("__") and node.attr.endswith("__")):
            is_updated = isinstance(statement, ast.AugAssign) and node is statement.target
            if isinstance(node.ctx, ast.Load) or is_updated:
                yield from _in_attribute(node, scope, inference)


def _inner_variables(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Lambda):
            yield from (part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg))
        elif isinstance(node, ast.comprehension):
            yield from (part.id for part in ast.walk(node.target) if isinstance(part, ast.Name))


def _first_name(node: ast.AST) -> str | None:
    """`a` for `a.b(c)[d]`."""
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _in_import(statement: ast.Import | ast.ImportFrom, scope: Namespace, inference: Inference) -> Iterator[BadUse]:
    project = inference.project
    for alias in statement.names:
        is_from = isinstance(statement, ast.ImportFrom)
        name = getattr(statement, "module", alias.name) or ""
        location = project.locate(name, getattr(statement, "level", 0), scope.module.path)
        if location is None or not project.exists(location):
            doubt = Doubt.NONE if location else Doubt.UNRESOLVED
            message, word = f"the fork has no module `{name}`", name.rpartition(".")[2]
            if name:
                yield BadUse("missing-module", name, message, word, statement.lineno, scope, doubt, location)
        elif is_from and alias.name != "*" and (lack := _module_lacks(location, alias.name, inference)):
            message = f"`{name or '.'}` has no `{alias.name}`"
            yield BadUse("missing-name", alias.name, message, alias.name, alias.lineno, scope, lack, location)


def _module_lacks(location: Location, name: str, inference: Inference, depth: int = 0) -> Doubt | None:
    """How sure it is that the module lacks the name. None if it has the name."""
    project = inference.project
    path = project.source_of(location)
    module = project.module(path) if path else None
    if module and (name in module.bindings or name in module.globals_set_elsewhere or name in _MODULE_ATTRIBUTES):
        bindings = module.bindings.get(name, [])
        is_own_import = [
            isinstance(b, ImportBinding) and inference.imported(b, module) == location
            for b in bindings
            if getattr(b, "name", None)
        ]
        if not (is_own_import and all(is_own_import) and len(bindings) == 1):
            return None
    if project.exists(location.child(name)):
        return None
    if module is None:
        is_folder = path is None and not any(p.startswith(f"{location.stem}.") for p in project.tree.paths())
        return Doubt.NONE if is_folder else None
    doubt = Doubt.NONE
    for star in module.bindings.get("*", ()):
        source = inference.imported(star, module) if isinstance(star, ImportBinding) else None
        lack = _module_lacks(source, name, inference, depth + 1) if isinstance(source, Location) and depth < 5 else None
        if lack is None:
            return None
        doubt = lack if lack is Doubt.OPEN else doubt
    if "__getattr__" in module.bindings and any(quote + name.encode() + quote in module.data for quote in (b'"', b"'")):
        return None
    return Doubt.OPEN if _is_dynamic(module) else doubt


def _is_dynamic(module: Module) -> bool:
    """Whether the module may have names that its source does not spell out.

    A `__getattr__` that only looks names up in a table of this file adds none.
    """
    for function in module.bindings.get("__getattr__", ()):
        if not isinstance(function, Function) or not any(isinstance(node, ast.In) for node in ast.walk(function.node)):
            return True
    return any(sign in module.data for sign in (b"globals()", b"locals()", b"vars()", b"sys.modules[", b"exec("))


def _in_attribute(node: ast.Attribute, scope: Namespace, inference: Inference) -> Iterator[BadUse]:
    owner, name, line = inference.value(node.value, scope), node.attr, node.end_lineno or node.lineno
    if isinstance(owner, Location):
        if lack := _module_lacks(owner, name, inference):
            message = f"the module `{owner.stem.replace('/', '.')}` has no `{name}`"
            yield BadUse("missing-attribute", name, message, name, line, scope, lack, owner)
    elif isinstance(owner, Class | Instance):
        lineage, named = inference.lineage_of(owner), owner if isinstance(owner, Class) else owner.of
        if not lineage.has(name) and not (isinstance(owner, Class) and hasattr(type, name)):
            doubt = Doubt.NONE if lineage.is_closed else Doubt.OPEN
            message = f"`{named.name}` has no attribute `{name}`"
            yield BadUse("missing-attribute", name, message, name, line, scope, doubt, named)
    elif owner is None:
        message = f"nothing in the fork defines the attribute `{name}`"
        yield BadUse("missing-attribute", name, message, name, line, scope, Doubt.UNRESOLVED)


def _in_fields(owner: Class, line: int, inference: Inference) -> Iterator[BadUse]:
    if (pair := required_after_optional(owner, inference)) and (signature := signature_of(owner, inference)):
        required, optional = pair[0].name, pair[1].name
        doubt = Doubt.NONE if signature.is_certain else Doubt.OPEN
        message = f"in `{owner.name}`, the field `{required}` has no default and follows `{optional}`, which has one"
        yield BadUse("field-order", required, message, required, line, owner, doubt)


def _in_unpacking(target: ast.expr, call: ast.Call, scope: Namespace, inference: Inference) -> Iterator[BadUse]:
    wanted = tuple_length(target)
    callee = None if wanted is None else inference.value(call.func, scope)
    given = count_returned_values(callee)
    if given not in (None, wanted) and (signature := signature_of(callee, inference)):
        doubt = Doubt.NONE if signature.is_certain else Doubt.OPEN
        message = f"`{signature.name}` returns {given} values, not {wanted}"
        yield BadUse("bad-call", signature.name, message, last_name(call), call.lineno, scope, doubt)


def _in_call(call: ast.Call, scope: Namespace, inference: Inference) -> Iterator[BadUse]:
    if isinstance(call.func, ast.Subscript):
        callee = inference.value(call.func.value, scope)
        signature = launch_signature(callee)
    else:
        callee = inference.value(call.func, scope)
        signature = signature_of(callee, inference)
    if signature:
        doubt = Doubt.NONE if signature.is_certain else Doubt.OPEN
        for error in argument_errors(call, signature):
            yield BadUse("bad-call", error.symbol, error.message, last_name(call), call.lineno, scope, doubt)
    elif not isinstance(callee, External):
        for word in (word for word in call.keywords if word.arg):
            name = word.arg or ""
            message = f"nothing in the fork has a parameter `{name}`"
            yield BadUse("bad-call", name, message, name, word.lineno, scope, Doubt.UNRESOLVED)
