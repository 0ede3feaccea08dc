"""The object that stands in for an absent module, and for anything in it."""

from __future__ import annotations

import sys
from collections.abc import Collection
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

from backport_harness.unbuilt.notes import NOTES

_ARITHMETIC = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "xor", "lshift", "rshift")
# What only the real thing can answer. Each is a use, even while a module is being imported.
_REAL_USES = (
    *("bool", "len", "iter", "next", "contains", "setitem", "delitem", "int", "float", "index", "neg", "invert"),
    *("lt", "le", "gt", "ge", "enter", "exit", "aenter", "aexit", "aiter", "await", "fspath"),
    *_ARITHMETIC,
    *(f"r{name}" for name in _ARITHMETIC),
)


@dataclass(frozen=True)
class Scope:
    """`roots` are the spellings of the tree's folder, each with a final slash."""

    roots: tuple[str, ...]
    no_ops: Collection[str]

    def holds(self, frame: FrameType) -> bool:
        """Whether the frame runs the tree's own code. A virtual environment may lie inside the tree."""
        file = frame.f_code.co_filename
        return any(file.startswith(root) and "/site-packages/" not in file[len(root) - 1 :] for root in self.roots)

    def is_defining(self, frame: FrameType | None) -> bool:
        """Whether one of the tree's modules is being imported on this stack."""
        while frame:
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
                return self.holds(frame)
            frame = frame.f_back
        return False


class StandIn:
    """It has every attribute. A module may call it or derive from it while being imported, and gets another stand-in.

    Anything else raises, so that no result ever comes from one.
    """

    def __init__(self, name: str, scope: Scope) -> None:
        vars(self).update(_stand_in_name=name, _stand_in_scope=scope)

    _stand_in_name: str
    _stand_in_scope: Scope

    def __repr__(self) -> str:
        return f"<stand-in for {self._stand_in_name}>"

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__version__" and self._stand_in_scope.holds(sys._getframe(1)):
            raise NOTES.refuse(f"{self._stand_in_name}.{attribute}")
        # Libraries look for such names to learn what kind of object they have.
        if attribute.startswith("__") or (attribute[:1] == "_" and not self._stand_in_scope.holds(sys._getframe(1))):
            raise AttributeError(attribute)
        return member_of(self, attribute)

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        if self._stand_in_name in self._stand_in_scope.no_ops:
            NOTES.substituted(f"{self._stand_in_name} does nothing")
            return None
        if not self._stand_in_scope.is_defining(sys._getframe(1)):
            raise NOTES.refuse(self._stand_in_name)
        return StandIn(self._stand_in_name, self._stand_in_scope)

    def __getitem__(self, key: object) -> Any:
        return self(key)

    def __or__(self, other: object) -> Any:
        return self(other)

    __ror__ = __or__

    def __eq__(self, other: object) -> bool:
        return self._is(other, sys._getframe(1))

    def __ne__(self, other: object) -> bool:
        return not self._is(other, sys._getframe(1))

    def _is(self, other: object, caller: FrameType) -> bool:
        """Libraries compare all sorts of objects. The tree's own comparison with a real value needs the real thing."""
        if not isinstance(other, StandIn) and self._stand_in_scope.holds(caller):
            raise NOTES.refuse(self._stand_in_name)
        return self is other

    __hash__ = object.__hash__

    def __instancecheck__(self, instance: object) -> bool:
        """Nothing is an instance of a class that is absent."""
        return False

    __subclasscheck__ = __instancecheck__

    def __mro_entries__(self, bases: object) -> tuple[type]:
        name = self._stand_in_name

        def refuse(*arguments: object, **keywords: object) -> NoReturn:
            raise NOTES.refuse(name)

        def accept(*arguments: object, **keywords: object) -> None:
            """A class statement may pass keywords to its base."""

        return (type(name.rpartition(".")[2], (), {"__new__": refuse, "__init_subclass__": accept}),)


def member_of(parent: StandIn, attribute: str) -> Any:
    """The same object each time. A name for an error is a real class, because `except` takes nothing else."""
    if attribute not in vars(parent):
        name = f"{parent._stand_in_name}.{attribute}"
        is_error = attribute[0].isupper() and attribute.endswith(("Error", "Exception"))
        vars(parent)[attribute] = type(name, (Exception,), {}) if is_error else StandIn(name, parent._stand_in_scope)
    return vars(parent)[attribute]


def _refuse(self: StandIn, *arguments: object) -> NoReturn:
    raise NOTES.refuse(self._stand_in_name)


for _use in _REAL_USES:
    setattr(StandIn, f"__{_use}__", _refuse)
