"""The names that a module, a class or a function binds, and what it binds them to."""

from __future__ import annotations

import ast
import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from backport.check.python.source import ParsedFile, parse_source

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DefinitionNode = FunctionNode | ast.ClassDef
_BODIES = ("body", "handlers", "cases", "orelse", "finalbody")


class ImportBinding(Struct, frozen=True):
    """A name bound by an import. `name` is None where the module itself is imported."""

    module: str
    level: int = 0
    name: str | None = None


class Assigned(Struct, frozen=True, eq=False):
    """A name bound by an assignment or a parameter. Without an annotation or a value, nothing is known of it."""

    scope: Namespace
    annotation: ast.expr | None = None
    value: ast.expr | None = None


class Receiver(Struct, frozen=True):
    """The first parameter of a method."""

    owner: Class
    is_instance: bool


class Namespace:
    """A module, a class or a function, with the names that it binds."""

    parent: Namespace | None = None
    module: Module
    body: list[ast.stmt]
    name = ""

    @cached_property
    def _children(self) -> dict[ast.AST, Class | Function]:
        return {}

    def child(self, node: DefinitionNode) -> Class | Function:
        if node not in self._children:
            self._children[node] = Class(node, self) if isinstance(node, ast.ClassDef) else Function(node, self)
        return self._children[node]

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found: dict[str, list[Binding]] = defaultdict(list)
        for name, binding in self._parameters():
            found[name].append(binding)
        for statement in statements(self.body):
            for name, binding in self._bound_by(statement):
                found[name].append(binding)
        return dict(found)

    def find(self, name: str) -> tuple[Namespace, list[Binding]] | None:
        """The namespace that binds a name, and its bindings. As in Python, enclosing classes do not count."""
        scope: Namespace | None = self
        while scope:
            if (scope is self or not isinstance(scope, Class)) and name in scope.bindings:
                return scope, scope.bindings[name]
            scope = scope.parent
        return None

    def dismantle(self) -> None:
        """Cut the cycles between scopes, so that the syntax tree is freed without the garbage collector."""
        for child in self._children.values():
            child.dismantle()
        vars(self).clear()

    def _parameters(self) -> Iterator[tuple[str, Binding]]:
        return iter(())

    def _bound_by(self, statement: ast.AST) -> Iterator[tuple[str, Binding]]:
        if isinstance(statement, DefinitionNode):
            yield statement.name, self.child(statement)
        elif isinstance(statement, ast.Import):
            for alias in statement.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, ImportBinding(alias.name if alias.asname else top)
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                yield alias.asname or alias.name, ImportBinding(statement.module or "", statement.level, alias.name)
        elif not isinstance(statement, ast.Expr | ast.Return | ast.Raise | ast.Assert) or isinstance(self, Function):
            plain = dict(assignments(statement, self))
            for node in (node for part in header_parts(statement) for node in ast.walk(part)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    yield node.id, plain.get(node) or Assigned(self)
                elif isinstance(node, ast.arg):
                    yield node.arg, Assigned(self)
                elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
                    yield node.name, Assigned(self)
            if isinstance(statement, ast.ExceptHandler) and statement.name:
                yield statement.name, Assigned(self)


class Module(Namespace):
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.source: ParsedFile = parse_source(data)
        self.module = self
        self.body = self.source.tree.body if self.source.tree else []

    @cached_property
    def globals_set_elsewhere(self) -> set[str]:
        """Names that a function declares `global`."""
        if b"global " not in self.data:
            return set()
        inner = statements(self.body, into_definitions=True)
        return {name for statement in inner if isinstance(statement, ast.Global) for name in statement.names}


class Function(Namespace):
    parent: Namespace

    def __init__(self, node: FunctionNode, parent: Namespace) -> None:
        self.node = node
        self.parent = parent
        self.module = parent.module
        self.name = f"{parent.name}.{node.name}".lstrip(".")
        self.decorators = [last_name(decorator) for decorator in node.decorator_list]

    @cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        """In a large file, this parses the function."""
        return self.node.body

    @property
    def receiver(self) -> str | None:
        """The name of a method's first parameter, usually `self` or `cls`."""
        first = [*self.node.args.posonlyargs, *self.node.args.args][:1]
        is_method = isinstance(self.parent, Class) and "staticmethod" not in self.decorators
        return first[0].arg if first and is_method else None

    def _parameters(self) -> Iterator[tuple[str, Binding]]:
        arguments = self.node.args
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            if argument.arg == self.receiver and isinstance(self.parent, Class) and argument.annotation is None:
                is_instance = argument.arg == "self"
                is_known = is_instance or "classmethod" in self.decorators
                yield argument.arg, Receiver(self.parent, is_instance) if is_known else Assigned(self)
            else:
                yield argument.arg, Assigned(self, argument.annotation)
        yield from ((rest.arg, Assigned(self)) for rest in (arguments.vararg, arguments.kwarg) if rest)


class Class(Namespace):
    parent: Namespace

    def __init__(self, node: ast.ClassDef, parent: Namespace) -> None:
        self.node = node
        self.parent = parent
        self.module = parent.module
        self.body = node.body
        self.name = f"{parent.name}.{node.name}".lstrip(".")
        self.decorators = [last_name(decorator) for decorator in node.decorator_list]

    @cached_property
    def attributes(self) -> dict[str, list[Binding]]:
        """What the methods set on `self` or `cls`."""
        found: dict[str, list[Binding]] = defaultdict(list)
        methods = (self.child(node) for node in statements(self.body) if isinstance(node, FunctionNode))
        for method in methods:
            for statement in statements(method.body, into_definitions=True):
                plain = dict(assignments(statement, method))
                for node in _targets(statement):
                    if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("self", "cls"):
                        found[node.attr].append(plain.get(node) or Assigned(method))
        return dict(found)

    def member(self, name: str) -> list[Binding]:
        return self.bindings.get(name, []) + self.attributes.get(name, [])

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether instances may have attributes that the source does not spell out."""
        text = b"".join(self.module.data.splitlines()[self.node.lineno - 1 : self.node.end_lineno])
        return any(sign in text for sign in (b"def __getattr", b"setattr(self", b"setattr(cls", b".__dict__"))


Binding = ImportBinding | Assigned | Receiver | Function | Class


def bodies(node: ast.AST) -> Iterator[list[ast.AST]]:
    return (body for name in _BODIES if (body := getattr(node, name, None)))


def statements(body: Iterable[ast.AST], into_definitions: bool = False) -> Iterator[ast.AST]:
    """Each statement, `except` clause and `case`, however nested, without the cost of visiting expressions."""
    waiting = list(body)[::-1]
    while waiting:
        statement = waiting.pop()
        yield statement
        if into_definitions or not isinstance(statement, DefinitionNode):
            waiting += [inner for inner_body in bodies(statement) for inner in inner_body][::-1]


def header_parts(statement: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement outside its bodies."""
    for name, value in ast.iter_fields(statement):
        if name not in _BODIES:
            yield from (part for part in (value if isinstance(value, list) else [value]) if isinstance(part, ast.AST))


def line_span(node: ast.AST) -> tuple[int, int]:
    """The first and last line, with any decorators."""
    if isinstance(node, ast.match_case):
        return node.pattern.lineno, line_span(node.body[-1])[1]
    first = min(getattr(part, "lineno", 0) for part in [node, *getattr(node, "decorator_list", ())])
    return first, getattr(node, "end_lineno", None) or first


def touches(lines: Sequence[int], first: int, last: int) -> bool:
    """Whether one of the sorted lines lies in this span."""
    index = bisect.bisect_left(lines, first)
    return index < len(lines) and lines[index] <= last


def assignments(statement: ast.AST, scope: Namespace) -> Iterator[tuple[ast.AST, Assigned]]:
    if isinstance(statement, ast.AnnAssign):
        yield statement.target, Assigned(scope, statement.annotation, statement.value)
    elif isinstance(statement, ast.Assign):
        yield from ((target, Assigned(scope, None, statement.value)) for target in statement.targets)


def _targets(statement: ast.AST) -> Iterator[ast.AST]:
    items = (item.optional_vars for item in getattr(statement, "items", ()))
    named = [] if isinstance(statement, ast.AugAssign | ast.Delete) else getattr(statement, "targets", None)
    waiting = [*(named if named is not None else [getattr(statement, "target", None)]), *items]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Tuple | ast.List):
            waiting += node.elts
        elif node is not None:
            yield node


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
