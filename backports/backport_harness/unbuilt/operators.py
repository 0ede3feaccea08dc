"""Notes when the tree's code reaches for a compiled operator, such as `torch.ops._C.rms_norm`, that was never built.

torch raises an AttributeError there, inside the fork's own code, which could pass for a bug. The error is left as it
is, and `hasattr` is no use of the operator. A module that names one while it is being imported gets a stand-in,
and the shape function that it registers for one is dropped.
"""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from backport_harness.unbuilt.handlers import handles
from backport_harness.unbuilt.notes import NOTES
from backport_harness.unbuilt.stand_in import Scope, StandIn


class _Watcher:
    """An import hook that finds nothing. It waits for torch to define what it wraps."""

    def __init__(self, scope: Scope, namespaces: Collection[str]) -> None:
        self.scope = scope
        self.namespaces = namespaces
        self.watches_look_ups = False
        self.watches_shape_functions = False

    def find_spec(self, *arguments: object, **keywords: object) -> None:
        if not self.watches_look_ups and (kind := getattr(sys.modules.get("torch._ops"), "_OpNamespace", None)):
            self.watches_look_ups = True
            self._watch_look_ups(kind)
        if not self.watches_shape_functions and hasattr(library := sys.modules.get("torch.library"), "register_fake"):
            self.watches_shape_functions = True
            self._watch_shape_functions(library)

    def _is_compiled(self, namespace: str) -> bool:
        return any(fnmatchcase(namespace, glob) for glob in self.namespaces)

    def _watch_look_ups(self, kind: Any) -> None:
        look_up = kind.__getattr__

        def __getattr__(namespace: Any, operator: str) -> Any:
            try:
                return look_up(namespace, operator)
            except AttributeError:
                caller = sys._getframe(1)
                by_dot = dis.opname[caller.f_code.co_code[caller.f_lasti]] in ("LOAD_ATTR", "LOAD_METHOD")
                if not (by_dot and self._is_compiled(namespace.name) and self.scope.holds(caller)):
                    raise
                name = f"torch.ops.{namespace.name}.{operator}"
                if not self.scope.is_defining(caller):
                    NOTES.use(name)
                elif not handles(caller, AttributeError):
                    NOTES.substituted(f"{name} is not built, and a stand-in took its place in a definition")
                    return StandIn(name, self.scope)
                raise

        kind.__getattr__ = __getattr__

    def _watch_shape_functions(self, library: Any) -> None:
        register = library.register_fake

        @functools.wraps(register)
        def register_fake(operator: object, func: Any = None, /, **keywords: Any) -> Any:
            if self._is_unbuilt(operator) and self.scope.holds(sys._getframe(1)):
                NOTES.substituted(f"{operator} is not built, so its shape function was not registered")
                return func or (lambda decorated: decorated)
            if func is not None:
                # torch counts frames to find the module that registers the function.
                keywords["_stacklevel"] = keywords.get("_stacklevel", 1) + 1
            return register(operator, func, **keywords)

        library.register_fake = register_fake

    def _is_unbuilt(self, operator: object) -> bool:
        """`operator` is an object of torch's, or a name such as `_C::rms_norm` or `_C::rms_norm.default`."""
        namespace, _, name = operator.partition("::") if isinstance(operator, str) else ("", "", "")
        if not (name and self._is_compiled(namespace)):
            return False
        return not hasattr(getattr(sys.modules["torch"].ops, namespace), name.partition(".")[0])


def watch_operators(scope: Scope, namespaces: Collection[str]) -> None:
    """`namespaces` are globs."""
    if namespaces:
        watcher = _Watcher(scope, namespaces)
        watcher.find_spec()
        sys.meta_path.insert(0, watcher)
