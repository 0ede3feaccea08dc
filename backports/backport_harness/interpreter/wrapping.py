"""Replaces one of Triton's private functions with a wrapper around it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def wrap(owner: object, name: str, wrapper: Function) -> None:
    """The wrapper gets the original as its first argument. A function that Triton lacks is an AttributeError."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)
