"""Tells an engine that Triton is usable, where it looks for a GPU driver that the interpreter does not need."""

from __future__ import annotations

import os
from collections.abc import Collection
from types import ModuleType

from backport_harness.unbuilt.notes import NOTES


class TritonFlags:
    """`flags` are dotted names of variables, such as `engine.kernels.HAS_TRITON`."""

    def __init__(self, flags: Collection[str]) -> None:
        self.by_module: dict[str, list[str]] = {}
        for module, _, variable in (flag.rpartition(".") for flag in flags):
            self.by_module.setdefault(module, []).append(variable)

    def set_in(self, module: object) -> None:
        """Called after a module is imported, and before the importer reads anything from it."""
        if type(module) is not ModuleType:
            return
        names = vars(module)
        for variable in self.by_module.get(names.get("__name__", ""), ()):
            if names.get(variable) is False and os.environ.get("TRITON_INTERPRET") == "1":
                names[variable] = True
                NOTES.substituted(f"{module.__name__}.{variable} is set, so that kernels run in Triton's interpreter")
