"""Notes when the tree's code reaches for a compiled operator, such as `torch.ops._C.rms_norm`, that was never built.

torch raises an AttributeError there, inside the fork's own code, which could pass for a bug. The error is left as it
is, and `hasattr` is no use of the operator. A module that names one while it is being imported gets a stand-in.
"""

from __future__ import annotations

import dis
import sys
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from backport_harness.unbuilt.handlers import handles
from backport_harness.unbuilt.notes import NOTES
from backport_harness.unbuilt.stand_in import Scope, StandIn


class _Watcher:
    """An import hook that finds nothing. It waits for torch to define the class of its namespaces."""

    def __init__(self, scope: Scope, namespaces: Collection[str]) -> None:
        self.scope = scope
        self.namespaces = namespaces
        self.watching = False

    def find_spec(self, *arguments: object, **keywords: object) -> None:
        if not self.watching and (kind := getattr(sys.modules.get("torch._ops"), "_OpNamespace", None)):
            self.watching = True
            self._watch(kind)

    def _watch(self, kind: Any) -> None:
        look_up = kind.__getattr__

        def __getattr__(namespace: Any, operator: str) -> Any:
            try:
                return look_up(namespace, operator)
            except AttributeError:
                caller = sys._getframe(1)
                by_dot = dis.opname[caller.f_code.co_code[caller.f_lasti]] in ("LOAD_ATTR", "LOAD_METHOD")
                compiled = any(fnmatchcase(namespace.name, glob) for glob in self.namespaces)
                if not (by_dot and compiled and self.scope.holds(caller)):
                    raise
                name = f"torch.ops.{namespace.name}.{operator}"
                if not self.scope.is_defining(caller):
                    NOTES.use(name)
                elif not handles(caller, AttributeError):
                    NOTES.substituted(f"{name} is not built, and a stand-in took its place in a definition")
                    return StandIn(name, self.scope)
                raise

        kind.__getattr__ = __getattr__


def watch_operators(scope: Scope, namespaces: Collection[str]) -> None:
    """`namespaces` are globs."""
    if namespaces:
        watcher = _Watcher(scope, namespaces)
        watcher.find_spec()
        sys.meta_path.insert(0, watcher)
