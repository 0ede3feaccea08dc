"""Lets a test file import names that the tree lacks, so that its other tests still run."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from backport_harness.errors import HarnessFault
from backport_harness.ledger import LEDGER

_USES = "bool call contains eq float format ge getitem gt index int iter le len lt ne str instancecheck mro_entries"


class MissingName(HarnessFault):
    """A test used a name that the tree does not have."""


class _Placeholder:
    """Raises when it is used. pytest may still look it over for marks and fixtures."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        LEDGER.lacked.add(f"the name {self._name}")
        raise MissingName(f"the tree has no {self._name}")

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith(("_", "pytest")):
            raise AttributeError(f"the tree has no {self._name}")
        self._refuse()


for _use in _USES.split():
    setattr(_Placeholder, f"__{_use}__", _Placeholder._refuse)


class MissingNames(MetaPathFinder, Loader):
    """Puts placeholders for `names` into their modules while the tests are collected. A module may be missing too."""

    def __init__(self, finder: MetaPathFinder, names: Mapping[str, Sequence[str]]) -> None:
        self.finder = finder
        self.names = names
        self.filled: list[ModuleType] = []
        self.made: list[str] = []

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.names:
            return None
        spec = self.finder.find_spec(name, path)
        if spec is None:
            self.made.append(name)
            return ModuleSpec(name, self, is_package=True)
        if isinstance(spec.loader, SourceFileLoader):
            run_source = spec.loader.exec_module

            def run_and_fill(module: ModuleType) -> None:
                run_source(module)
                self.exec_module(module)

            spec.loader.exec_module = run_and_fill  # type: ignore[method-assign]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        self.filled.append(module)
        for name in self.names.get(module.__name__, ()):
            vars(module).setdefault(name, _Placeholder(f"{module.__name__}.{name}"))

    def withdraw(self) -> None:
        """Only the test files keep their placeholders. One in the tree's module could be patched, and look real."""
        self.names = {}
        for module in self.filled:
            for name in [name for name, value in vars(module).items() if type(value) is _Placeholder]:
                delattr(module, name)
        for name in self.made:
            sys.modules.pop(name, None)
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
