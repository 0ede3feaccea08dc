"""Infers the class, function or module that an expression refers to. Returns None when that is uncertain."""

from __future__ import annotations

import ast
import builtins

from msgspec import Struct

from backport.check.python import libraries
from backport.check.python.project import Location, Project
from backport.check.python.scopes import (
    Assigned,
    Binding,
    Class,
    Function,
    ImportBinding,
    Namespace,
    Receiver,
    last_name,
)
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly

_MAX_DEPTH = 24
_WRAPPERS = ("Optional", "Final", "ClassVar", "Annotated", "SkipValidation")


class External(Struct, frozen=True):
    """Something of a library's, or an instance of it."""

    name: str


class Instance(Struct, frozen=True):
    """An instance of a class of the fork. With `is_super`, lookups skip the class itself, as `super()` does."""

    of: Class
    is_super: bool = False


class Bound(Struct, frozen=True):
    """A method whose first parameter is filled already."""

    method: Function


Value = External | Location | Class | Function | Instance | Bound


class Lineage(Struct, frozen=True):
    """A class and its bases in lookup order. `foreign` names the bases outside the tree, with "" for an unknown one."""

    classes: tuple[Class, ...]
    foreign: frozenset[str]

    @property
    def is_closed(self) -> bool:
        """Whether every attribute of an instance is spelled out somewhere that can be read."""
        has_metaclass = any(has_custom_metaclass(owner) for owner in self.classes)
        known = self.foreign <= libraries.MEMBERS.keys()
        return known and not has_metaclass and not any(owner.is_dynamic for owner in self.classes)

    def has(self, name: str) -> bool:
        inherited = any(name in libraries.MEMBERS.get(base, ()) for base in self.foreign)
        return inherited or any(owner.member(name) for owner in self.classes)


def has_custom_metaclass(owner: Class) -> bool:
    return any(word.arg == "metaclass" and last_name(word.value) != "ABCMeta" for word in owner.node.keywords)


class Inference:
    """The values of expressions in one tree, remembered until `forget`."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._depth = 0
        self.forget()

    def forget(self) -> None:
        self._lineages: dict[Class, Lineage] = {}
        self._values: dict[ast.AST, Value | None] = {}

    def value(self, node: ast.expr, scope: Namespace) -> Value | None:
        if node not in self._values and self._depth < _MAX_DEPTH:
            self._values[node] = None  # An expression that depends on itself stays unknown.
            self._depth += 1
            self._values[node] = self._value(node, scope)
            self._depth -= 1
        return self._values.get(node)

    def _value(self, node: ast.expr, scope: Namespace) -> Value | None:
        if isinstance(node, ast.Name):
            found = scope.find(node.id)
            if found is None:
                return External(f"builtins.{node.id}") if hasattr(builtins, node.id) else None
            return self.bound_to(found[1], found[0])
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value, scope)
            return owner and self.member(owner, node.attr)
        if isinstance(node, ast.Call):
            return self._result(node, scope)
        return None

    def _result(self, call: ast.Call, scope: Namespace) -> Value | None:
        """What a call returns: an instance of the called class, or of the type that the function is annotated with."""
        callee = self.value(call.func, scope)
        if callee == External("builtins.super") and not call.args:
            return Instance(scope.parent, is_super=True) if isinstance(scope.parent, Class) else None
        if isinstance(callee, Class):
            is_factory = any("__new__" in owner.bindings for owner in self.lineage(callee).classes)
            return None if is_factory else Instance(callee)
        function = callee.method if isinstance(callee, Bound) else callee
        if isinstance(function, Function) and isinstance(function.node, ast.FunctionDef):
            return self.annotated(function.node.returns, function.parent)
        return None

    def bound_to(self, bindings: list[Binding], scope: Namespace) -> Value | None:
        """What all the bindings of one name agree on. None as a placeholder does not count against the others."""
        values = set()
        for binding in bindings:
            if isinstance(binding, Assigned) and binding.annotation is None and _is_none(binding.value):
                continue
            values.add(self._binding(binding, scope))
            if len(values) > 1 or None in values:
                return None
        return next(iter(values), None)

    def _binding(self, binding: Binding, scope: Namespace) -> Value | None:
        if isinstance(binding, ImportBinding):
            module = self.imported(binding, scope)
            return self.member(module, binding.name) if binding.name else module
        if isinstance(binding, Receiver):
            return Instance(binding.owner) if binding.is_instance else binding.owner
        if not isinstance(binding, Assigned):
            return binding
        if binding.annotation and last_name(binding.annotation) != "TypeAlias":
            return self.annotated(binding.annotation, binding.scope)
        return self.value(binding.value, binding.scope) if binding.value else None

    def imported(self, binding: ImportBinding, scope: Namespace) -> Location | External:
        return self.project.locate(binding.module, binding.level, scope.module.path) or External(binding.module)

    def annotated(self, node: ast.expr | None, scope: Namespace) -> Value | None:
        """An instance of the type that an annotation names."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node = _quoted_annotation(node.value)
        if isinstance(node, ast.BinOp):
            others = [side for side in (node.left, node.right) if not _is_none(side)]
            return self.annotated(others[0], scope) if len(others) == 1 else None
        if isinstance(node, ast.Subscript) and last_name(node) in _WRAPPERS:
            return self.annotated(node.slice.elts[0] if isinstance(node.slice, ast.Tuple) else node.slice, scope)
        named = node.value if isinstance(node, ast.Subscript) else node
        value = self.value(named, scope) if isinstance(named, ast.Name | ast.Attribute) else None
        if isinstance(value, Class):
            return Instance(value)
        is_vague = isinstance(value, External) and value.name.startswith(("typing", "builtins.type", "builtins.object"))
        return value if isinstance(value, External) and not is_vague else None

    def member(self, owner: Value, name: str) -> Value | None:
        """The value of `owner.name`."""
        if isinstance(owner, External):
            return External(f"{owner.name}.{name}")
        if isinstance(owner, Location):
            return self._module_member(owner, name)
        if not isinstance(owner, Class | Instance):
            return None
        classes = self.lineage_of(owner).classes
        if any(name in other.attributes for other in classes):
            bindings = next(found for other in classes if (found := other.member(name)))
            value = self.bound_to(bindings, classes[0])
            return value if isinstance(value, Instance | External) else None
        definer = next((other for other in classes if name in other.bindings), None)
        value = self.bound_to(definer.bindings[name], definer) if definer else None
        if not isinstance(value, Function):
            return value
        if value.parent is not definer:
            return None
        if libraries.PROPERTIES.intersection(value.decorators):
            return self.annotated(value.node.returns, value.parent) if isinstance(owner, Instance) else None
        is_bound = "classmethod" in value.decorators or (isinstance(owner, Instance) and value.receiver)
        return Bound(value) if is_bound else value

    def _module_member(self, location: Location, name: str) -> Value | None:
        path = self.project.source_of(location)
        module = self.project.module(path) if path else None
        value = None
        if module and name in module.bindings and name not in module.globals_set_elsewhere and self._depth < _MAX_DEPTH:
            own = [binding for binding in module.bindings[name] if not self._is_child(binding, location, module)]
            self._depth += 1
            value = self.bound_to(own, module)
            self._depth -= 1
            if own:
                return value
        return location.child(name) if self.project.source_of(location.child(name)) else None

    def _is_child(self, binding: Binding, location: Location, scope: Namespace) -> bool:
        """Whether the binding is `from . import name` in a package's own `__init__.py`."""
        return isinstance(binding, ImportBinding) and bool(binding.name) and self.imported(binding, scope) == location

    def lineage_of(self, value: Class | Instance) -> Lineage:
        if isinstance(value, Class):
            return self.lineage(value)
        whole = self.lineage(value.of)
        # What follows a mixin in the lookup order is up to the class that uses it.
        return (
            Lineage(whole.classes[1:], whole.foreign | ({""} if not value.of.node.bases else set()))
            if value.is_super
            else whole
        )

    def lineage(self, owner: Class) -> Lineage:
        if owner not in self._lineages:
            self._lineages[owner] = Lineage((owner,), frozenset({""}))  # In case it is its own base.
            classes, foreign = [owner], set[str]()
            for node in owner.node.bases:
                base = self.value(node.value if isinstance(node, ast.Subscript) else node, owner.parent)
                if isinstance(base, Class) and base is not owner:
                    classes += self.lineage(base).classes
                    foreign |= self.lineage(base).foreign
                else:
                    foreign.add(base.name if isinstance(base, External) else "")
            # A base that is shared comes after all that derive from it.
            self._lineages[owner] = Lineage(tuple(reversed(dict.fromkeys(reversed(classes)))), frozenset(foreign))
        return self._lineages[owner]


def _quoted_annotation(text: str) -> ast.expr | None:
    try:
        body = parse_quietly(text.strip()).body
    except PARSE_ERRORS:
        return None
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
