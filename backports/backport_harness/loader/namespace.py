"""The names of one module, each computed on first use by the module's own statements."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import hashlib
import importlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from backport_harness.errors import LoadError
from backport_harness.ledger import LEDGER
from backport_harness.loader.sources import Source
from backport_harness.loader.statements import STAR, Statement, index_statements

MISSING: Any = object()
Presets = Mapping[str, Callable[[], object]]

# dataclasses looks these up in the module's dictionary, to understand postponed annotations.
_DATACLASS_NAMES = ("ClassVar", "InitVar", "KW_ONLY", "typing", "dataclasses")


class Namespace:
    """Fills a module's dictionary as names are asked for.

    A statement sees each name as it was at that point of the file, so `old = f` ahead of a second `def f` keeps its
    meaning. A name enters the dictionary only when all of its statements have run.
    """

    def __init__(self, variables: dict[str, Any], source: Source, presets: Presets) -> None:
        self.variables = variables
        self.source = source
        self.presets = presets
        data = source.file.read_bytes() if source.file else b""
        self.digest = hashlib.sha256(data).hexdigest()
        try:
            self.index = index_statements(ast.parse(data, source.path))
        except (SyntaxError, ValueError) as error:
            version = "{}.{}".format(*sys.version_info)
            raise LoadError(f"{source.path} is not valid in Python {version}: {error}") from error
        self.history: dict[str, dict[int, Any]] = {}
        self.tests: dict[ast.expr, bool] = {}
        self.running: set[Statement] = set()
        self.done: set[Statement] = set()
        variables["__builtins__"] = _Builtins(self)

    def value(self, name: str, before: float = math.inf) -> Any:
        """What the name means to the statement at position `before`, or MISSING."""
        if name in self.presets:
            if name not in self.variables:
                self.variables[name] = self.presets[name]()
            return self.variables[name]
        complete = True
        for statement in self.index.get(name, ()):
            if statement.position >= before or statement in self.running:
                complete = False
                break
            self._run(statement)
        earlier = {position: value for position, value in self.history.get(name, {}).items() if position <= before}
        found = earlier[max(earlier)] if earlier else self._from_star_imports(name, before)
        if not complete:
            return found
        if found is MISSING:
            return self.variables.get(name, MISSING)
        # Python would call a published __getattr__ ahead of ours.
        return found if name == "__getattr__" else self.variables.setdefault(name, found)

    def _run(self, statement: Statement) -> None:
        if statement in self.done:
            return
        node = statement.node
        with self._attempt(statement):
            if self._is_reached(statement):
                if isinstance(node, ast.ClassDef):
                    for name in _DATACLASS_NAMES:
                        self.value(name)
                # Postponed annotations keep a signature from loading every type that it mentions.
                flags = __future__.annotations.compiler_flag
                code = compile(ast.Module([node], []), str(self.source.file), "exec", flags, dont_inherit=True)
                exec(code, self.variables, _Locals(self, statement.position))
                LEDGER.loaded[self.source.path] = self.digest
        self.done.add(statement)
        if _is_kernel(node) and self._is_reached(statement):
            self._publish_for_kernel(node)

    @contextlib.contextmanager
    def _attempt(self, statement: Statement) -> Iterator[None]:
        self.running.add(statement)
        try:
            yield
        except LoadError:
            raise
        except Exception as error:
            where = f"{self.source.path}:{statement.node.lineno}"
            raise LoadError(f"{where} could not be loaded: {type(error).__name__}: {error}") from error
        finally:
            self.running.discard(statement)

    def _is_reached(self, statement: Statement) -> bool:
        for test, wanted in statement.guards:
            if test not in self.tests:
                code = compile(ast.Expression(test), str(self.source.file), "eval", dont_inherit=True)
                self.tests[test] = bool(eval(code, self.variables, _Locals(self, statement.position)))
            if self.tests[test] != wanted:
                return False
        return True

    def _from_star_imports(self, name: str, before: float) -> Any:
        if name.startswith("_") or hasattr(builtins, name):
            return MISSING
        for statement in reversed(self.index.get(STAR, ())):
            node = statement.node
            if statement.position >= before or statement in self.running:
                continue
            if not isinstance(node, ast.ImportFrom):
                self._run(statement)
                found = self.history.get(name, {}).get(statement.position, MISSING)
            else:
                found = self._from_star_import(name, statement, "." * node.level + (node.module or ""))
            if found is not MISSING:
                return found
        return MISSING

    def _from_star_import(self, name: str, statement: Statement, origin: str) -> Any:
        with self._attempt(statement):
            if not self._is_reached(statement):
                return MISSING
            module = importlib.import_module(origin, self.variables["__package__"])
            return getattr(module, name, MISSING) if name in getattr(module, "__all__", (name,)) else MISSING

    def _publish_for_kernel(self, kernel: ast.stmt) -> None:
        """Triton reads a kernel's globals from the dictionary, and its interpreter writes its own into the gaps."""
        used = [node.id for node in ast.walk(kernel) if isinstance(node, ast.Name)]
        injected = getattr(sys.modules.get("triton.runtime.interpreter"), "__dict__", {})
        for name in dict.fromkeys([*used, *(name for name in self.index if name in injected)]):
            # The name may be needed only in a branch that is compiled out.
            with contextlib.suppress(LoadError):
                self.value(name)


def _is_kernel(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    decorators = (ast.unparse(item.func if isinstance(item, ast.Call) else item) for item in node.decorator_list)
    return any(name.endswith(("jit", "constexpr_function")) for name in decorators)


class _Builtins(dict[str, Any]):
    """Python looks here for a global that the module's dictionary lacks."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__({name: value for name, value in vars(builtins).items() if name not in namespace.index})
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        # Code that a top-level statement calls must not see, or set off, what the file does to the name further down.
        running = min((statement.position for statement in self.namespace.running), default=math.inf)
        found = self.namespace.value(name, running)
        if found is MISSING:
            found = self.namespace.value(name)
        return vars(builtins)[name] if found is MISSING else found


class _Locals(dict[str, Any]):
    """The module as one top-level statement sees it."""

    def __init__(self, namespace: Namespace, position: int) -> None:
        super().__init__(__annotations__={})
        self.namespace = namespace
        self.position = position

    def __missing__(self, name: str) -> Any:
        found = self.namespace.value(name, self.position)
        if found is not MISSING:
            return found
        # Going on to the module's dictionary would find a later definition that shadows the builtin.
        if name in self.namespace.index:
            return vars(builtins)[name]
        raise KeyError(name)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self.namespace.history.setdefault(name, {})[self.position] = value
