"""Answers the tree's `import` statements for absent modules with stand-ins.

A stand-in is never put into `sys.modules`. Code that asks whether the module is there, by `find_spec` or by an import
inside a `try`, learns the truth and takes its own way around it. So does every library.
"""

from __future__ import annotations

import builtins
import importlib.util
import sys
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from types import FrameType
from typing import Any

from backport_harness.unbuilt.handlers import handles
from backport_harness.unbuilt.notes import NOTES
from backport_harness.unbuilt.stand_in import Scope, StandIn, member_of

ImportListener = Callable[[object, Sequence[str]], None]
"""Gets each real module that a statement names, and the names that the statement takes from it."""


def answer_imports(scope: Scope, modules: Collection[str], imported: ImportListener) -> None:
    """`modules` are globs of the names that get a stand-in."""
    absent = _Absent(scope, modules)
    real_import = builtins.__import__

    def __import__(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        __tracebackhide__ = True
        try:
            module = real_import(name, globals, locals, fromlist, level)
        except BaseException as error:
            if globals and (lacking := _lacking_module(error)):
                wanted = importlib.util.resolve_name("." * level + name, globals.get("__package__"))
                if absent.may_answer(lacking, sys._getframe(1)) and f"{wanted}.".startswith(f"{lacking}."):
                    return absent.answer(lacking, wanted, fromlist)
            # Without this frame, the traceback ends at the import statement, as it otherwise would.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        imported(module if fromlist or level else sys.modules.get(name), fromlist or ())
        if fromlist and absent.within_packages:
            absent.complete(module, fromlist, sys._getframe(1))
        return module

    builtins.__import__ = __import__


def _lacking_module(error: BaseException) -> str | None:
    """The module that was not found, or that itself raised an ImportError, as one does without its compiled part."""
    if isinstance(error, ModuleNotFoundError):
        return error.name
    # Python names the module in each ImportError of its own, such as that for a misspelt name.
    if not isinstance(error, ImportError) or error.name:
        return None
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__") if frame.f_code.co_name == "<module>" else None


class _Absent:
    def __init__(self, scope: Scope, globs: Collection[str]) -> None:
        self.scope = scope
        self.globs = globs
        self.within_packages = {glob.rpartition(".")[0] for glob in globs if "." in glob}
        self.stand_ins: dict[str, StandIn] = {}

    def may_answer(self, name: str, importer: FrameType) -> bool:
        if not any(fnmatchcase(name, glob) for glob in self.globs) or not self.scope.holds(importer):
            return False
        return not handles(importer, ModuleNotFoundError)

    def answer(self, absent: str, wanted: str, fromlist: Sequence[str] | None) -> object:
        """What `__import__` returns for the module `wanted`, which is the module `absent` or lies within it."""
        top = module = self._stand_in(absent)
        for part in wanted.split(".")[absent.count(".") + 1 :]:
            module = member_of(module, part)
        if not fromlist:
            return sys.modules[absent.partition(".")[0]] if "." in absent else top
        for name in fromlist:
            if name != "*":
                member_of(module, name)
        vars(module)["__all__"] = []
        return module

    def complete(self, package: object, fromlist: Sequence[str], importer: FrameType) -> None:
        """For `from package import module`, where the package is real and the module may be absent."""
        parent = getattr(package, "__name__", None)
        if isinstance(parent, str) and parent in self.within_packages:
            for name in fromlist:
                if name not in vars(package) and self.may_answer(f"{parent}.{name}", importer):
                    self._stand_in(f"{parent}.{name}")

    def _stand_in(self, name: str) -> StandIn:
        NOTES.substituted(f"{name} is absent, and a stand-in answered its import")
        stand_in = self.stand_ins.setdefault(name, StandIn(name, self.scope))
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], last, stand_in)
        return stand_in
