"""Tells which installed modules a run asked for, though it started with more than those already imported."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType


class RequestedModules:
    def __init__(self) -> None:
        self._at_start = set(sys.modules)
        self._named: set[str] = set()

    def note(self, module: object, names: Sequence[str]) -> None:
        """An import statement has named this module, and taken these names from it."""
        if issubclass(type(module), ModuleType):
            # A package may load the module behind one of its names only when that name is asked for.
            homes = map(_home, (module, *map(vars(module).get, names)))
            self._named.update(home for home in homes if isinstance(home, str))

    def installed(self) -> list[str]:
        """Those that lie in a site-packages folder, in the order of their import."""
        return [
            name
            for name, module in list(sys.modules.items())
            if (name in self._named or name not in self._at_start)
            and isinstance(module, ModuleType)
            and "site-packages" in str(vars(module).get("__file__"))
        ]


def _home(value: object) -> object:
    if issubclass(type(value), ModuleType):
        return vars(value).get("__name__")
    return vars(value).get("__module__") if issubclass(type(value), type) else None
