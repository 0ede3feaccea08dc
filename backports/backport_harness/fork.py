"""The tree under test, as bridges and regressions see it."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from backport_harness.device import prepare_device
from backport_harness.errors import Absent, HarnessFault
from backport_harness.ledger import LEDGER
from backport_harness.loader.finder import TreeFinder
from backport_harness.loader.namespace import MISSING
from backport_harness.loader.sources import find_source, search_sources
from backport_harness.settings import Settings

BRIDGE = "backport_bridge"


class Fork:
    """A name is `package.module` or `package.module:Definition.attribute`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = settings.device
        self.conventions = settings.conventions
        self._searches: dict[tuple[str, str], list[str]] = {}
        self._finder = TreeFinder(settings)
        self._finder.install()
        _new_package(BRIDGE, settings.bridges)

    def get(self, *names: str) -> Any:
        """The first of these that the tree has."""
        for name in names:
            if (found := self._find(name)) is not MISSING:
                return found
        raise Absent(f"the tree has no {' or '.join(names)}")

    def has(self, *names: str) -> bool:
        """Whether the tree has one of these. One that it has and that cannot be loaded raises LoadError."""
        return any(self._find(name) is not MISSING for name in names)

    def _find(self, name: str) -> Any:
        module, _, attributes = name.partition(":")
        module = self._in_fork(module)
        if find_source(self.settings, module) is None:
            return MISSING
        found = importlib.import_module(module)
        for attribute in filter(None, attributes.split(".")):
            if (found := getattr(found, attribute, MISSING)) is MISSING:
                break
        return found

    def _in_fork(self, module: str) -> str:
        """Bridges use upstream's names. Where the tree has no such module, the adapter may know another name."""
        for upstream in sorted(self.settings.moved, key=len, reverse=True):
            if f"{module}.".startswith(f"{upstream}.") and find_source(self.settings, module) is None:
                return self.settings.moved[upstream] + module.removeprefix(upstream)
        return module

    def search(self, word: str, pattern: str = "*.py") -> list[str]:
        """The modules whose file's name fits the pattern and whose text has the word: for code that a fork moved."""
        if (word, pattern) not in self._searches:
            self._searches[word, pattern] = search_sources(self.settings, word, pattern)
        return list(self._searches[word, pattern])

    def bridge(self, operation: str) -> Any:
        """The module of this name in the nearest adapter that has one."""
        if importlib.util.find_spec(f"{BRIDGE}.{operation}") is None:
            raise Absent(f"the adapter has no bridge {operation}.py")
        return importlib.import_module(f"{BRIDGE}.{operation}")

    def bridges_named(self, operation: str) -> list[Any]:
        """The module of this name in every adapter that has one, nearest first."""
        files = (Path(folder, f"{operation}.py") for folder in self.settings.bridges)
        return [_load_bridge(file, level) for level, file in enumerate(files) if file.is_file()]

    def inherited(self, file: str) -> Any:
        """The bridge that the one in `file` overrides."""
        folders = [Path(folder) for folder in self.settings.bridges]
        for level in range(folders.index(Path(file).parent) + 1, len(folders)):
            if (folders[level] / Path(file).name).is_file():
                return _load_bridge(folders[level] / Path(file).name, level)
        raise Absent(f"no adapter that this one extends has a bridge {Path(file).name}")

    def preset(self, name: str, value: object, *, because: str) -> None:
        """Give a top-level name this value instead of running its definition. It is reported if it is used."""
        self.preset_lazily(name, lambda: value, because=because)

    def preset_lazily(self, name: str, make: Callable[[], object], *, because: str) -> None:
        """As `preset`, for a value that is made on first use."""
        module, _, attribute = name.partition(":")
        module = self._in_fork(module)
        if not attribute.isidentifier():
            raise HarnessFault(f"a preset is named package.module:name, which {name!r} is not")
        if attribute in getattr(sys.modules.get(module), "__dict__", ()):
            raise HarnessFault(f"{name} is in use already: preset it earlier, or use fork.substitute")

        def use() -> object:
            self.substituted(f"{name}: {because}")
            return make()

        self._finder.presets[module][attribute] = use

    def stand_in(self, module: str, *, because: str, **members: object) -> None:
        """Supply a third-party module that is not installed, with exactly these members."""
        top = module.partition(".")[0]
        if not isinstance(sys.modules.get(top), _StandIn) and (top in sys.modules or importlib.util.find_spec(top)):
            return
        parts = module.split(".")
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            if name not in sys.modules:
                sys.modules[name] = _StandIn(name)
                if depth > 1:
                    setattr(sys.modules[".".join(parts[: depth - 1])], parts[depth - 1], sys.modules[name])
        vars(sys.modules[module])["__members__"].update({name: (value, because) for name, value in members.items()})

    @contextlib.contextmanager
    def substitute(self, owner: object, name: str, value: object, *, because: str) -> Iterator[None]:
        """Replace an attribute of a module, class or object for the length of a `with` block, and report it."""
        from unittest import mock

        self.substituted(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}: {because}")
        with mock.patch.object(owner, name, value):
            yield

    def substituted(self, what: str) -> None:
        """Report anything else that is not the fork's own, such as a configuration made by hand."""
        LEDGER.substitutions.add(what)

    def not_tested(self, what: str) -> None:
        """Report a limit of this run."""
        LEDGER.not_tested.add(what)


class _StandIn(ModuleType):
    """Has only the declared members: one that answered to every name would be truthy, and take wrong branches."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        vars(self).update(__members__={}, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))

    def __getattr__(self, name: str) -> object:
        if name not in self.__members__:  # type: ignore[operator]
            raise AttributeError(f"{self.__name__} is not installed, and its stand-in has no {name!r}")
        value, because = vars(self)["__members__"][name]
        LEDGER.substitutions.add(f"{self.__name__}.{name}: {because}")
        return value


def open_fork(settings: Settings) -> Fork:
    """Set up the device, the import hook and the adapters' presets. Call it before anything imports Triton."""
    prepare_device(settings.device)
    if not settings.autotune:
        from backport_harness.autotune import keep_first_configuration

        keep_first_configuration()
    fork = Fork(settings)
    for presets in reversed(fork.bridges_named("presets")):
        presets.prepare(fork)
    return fork


def _new_package(name: str, folders: list[str]) -> None:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = list(folders)
    sys.modules[name] = importlib.util.module_from_spec(spec)


def _load_bridge(file: Path, level: int) -> Any:
    name = f"{BRIDGE}.{file.stem}_{level}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
