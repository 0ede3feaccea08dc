"""For tests that import a fork normally: keeps an installed copy of a package from shadowing the scratch copy."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from backport_harness.errors import HarnessFault
from backport_harness.ledger import LEDGER


class ScratchFirst(MetaPathFinder):
    """`homes` gives the folder in which each top-level package lies. An editable install's own hook comes after it."""

    def __init__(self, homes: Mapping[str, str], loader: Callable[[str, str], Loader] = SourceFileLoader) -> None:
        self.homes = homes
        self.loader = loader

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        home = self.homes.get(name.partition(".")[0])
        spec = PathFinder.find_spec(name, path or [home]) if home else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = self.loader(name, spec.loader.path)
        # A package without __init__.py may be spread over several folders, which Python has to join.
        return spec if spec and spec.origin else None

    def account(self, scratch: Path) -> None:
        """Note what was imported from the scratch copy, and refuse a run that took one of the packages elsewhere."""
        for name, module in list(sys.modules.items()):
            location = vars(module).get("__file__") if isinstance(module, ModuleType) else None
            if not isinstance(location, str) or not location.endswith(".py"):
                continue
            # Thousands of installed modules are loaded, so the disk is asked only about the tree's.
            file = os.path.normpath(location)
            if file.startswith(f"{scratch}/") and Path(file).is_file():
                LEDGER.loaded[file.removeprefix(f"{scratch}/")] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
            elif name in self.homes and not Path(file).resolve().is_relative_to(scratch):
                raise HarnessFault(f"the tests imported an installed copy of {name}, and not the target's")
