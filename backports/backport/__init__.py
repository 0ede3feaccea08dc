"""Carry upstream fixes into forks, and prove them there.

The names in `__all__` are the public API. The sub-packages are internal and may change.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from backport.errors import BackportError, EnvironmentFault, InputError

if TYPE_CHECKING:
    from backport.api import apply, status, verify
    from backport.result import Result

__version__ = "0.2.0"
__all__ = ["BackportError", "EnvironmentFault", "InputError", "Result", "apply", "status", "verify"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("backport.result" if name == "Result" else "backport.api"), name)
