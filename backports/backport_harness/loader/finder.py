"""The import hook that serves a tree's packages, and no other copy of them."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from backport_harness.errors import HarnessFault
from backport_harness.loader.namespace import MISSING, Namespace
from backport_harness.loader.sources import find_source
from backport_harness.settings import Settings


class OnDemandModule(ModuleType):
    __slots__ = ("_backport_namespace",)
    _backport_namespace: Namespace

    def __getattr__(self, name: str) -> Any:
        if name == "_backport_namespace":
            raise AttributeError(name)
        namespace = getattr(self, "_backport_namespace", None)
        if namespace is not None:
            if (found := namespace.value(name)) is not MISSING:
                return found
            if not name.startswith("__") and (fallback := namespace.value("__getattr__")) is not MISSING:
                return fallback(name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # After `from .f import f`, the package's `f` is the function, whichever was imported first.
        is_submodule = isinstance(value, ModuleType) and value.__name__ == f"{self.__name__}.{name}"
        if not (is_submodule and name in self._backport_namespace.index):
            super().__setattr__(name, value)


class TreeFinder(MetaPathFinder, Loader):
    """`presets` gives, by module and name, what takes the place of a definition."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.presets: dict[str, dict[str, Callable[[], object]]] = defaultdict(dict)

    def install(self) -> None:
        if imported := [package for package in self.settings.packages if package in sys.modules]:
            raise HarnessFault(f"{imported[0]} is imported already: one process can run only one tree")
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.settings.packages:
            return None
        source = find_source(self.settings, name)
        if source is None:
            if "." in name and not self._is_deleted(name):
                return None  # A built extension in the package's own folder is left to Python.
            raise ModuleNotFoundError(f"the tree has no module {name!r}", name=name)
        location = Path(self.settings.folder, source.path)
        spec = ModuleSpec(name, self, origin=str(location), loader_state=source)
        spec.has_location = True
        spec.submodule_search_locations = [str(location.parent)] if source.is_package else None
        return spec

    def _is_deleted(self, name: str) -> bool:
        return Path(self.settings.root, *name.split(".")).as_posix() + ".py" in self.settings.overlay

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return OnDemandModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        assert isinstance(module, OnDemandModule) and module.__spec__
        source = module.__spec__.loader_state
        module._backport_namespace = Namespace(vars(module), source, self.presets[module.__name__])
