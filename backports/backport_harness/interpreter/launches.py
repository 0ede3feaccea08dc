"""Makes an interpreted launch take its grid and arguments as a compiled one does."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from backport_harness.interpreter.wrapping import Function, wrap

_patched_languages: set[object] = set()


def install() -> None:
    wrap(interpreter.GridExecutor, "__call__", _launch)
    wrap(interpreter, "_implicit_cvt", _convert_scalar)
    wrap(interpreter, "_patch_lang", _patch_language_once)
    wrap(interpreter, "_patch_lang_tensor", _allow_loop_bounds)
    # Outside its debug mode, the interpreter repeats each integer operation in 64 bits and then drops the comparison.
    options = interpreter.interpreter_builder.options
    if not options.debug:
        interpreter.interpreter_builder.options = type(options)(**{**vars(options), "sanitize_overflow": False})


def bind_arguments(executor: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(executor.fn)
    bound = signature.bind(*args, **{name: value for name, value in kwargs.items() if name in signature.parameters})
    bound.apply_defaults()
    return dict(bound.arguments)


def _launch(original: Function, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    # The interpreter would hand a callable grid its own converted arguments, and let it change them.
    grid = executor.grid
    executor.grid = tuple(grid({**kwargs, **bind_arguments(executor, args, kwargs)}) if callable(grid) else grid)
    try:
        # Masked-off lanes divide by zero and overflow freely, as they do on a GPU.
        with np.errstate(all="ignore"):
            return original(executor, *args, **kwargs)
    finally:
        _patched_languages.clear()


def _convert_scalar(original: Function, argument: Any) -> Any:
    if not isinstance(argument, bool | float):
        return original(argument)
    stored, dtype = (np.bool_, tl.int1) if isinstance(argument, bool) else (np.float32, tl.float32)
    return tl.tensor(interpreter.TensorHandle(np.array([argument], dtype=stored), dtype), dtype)


def _patch_language_once(original: Function, function: Any) -> Any:
    """The interpreter patches the whole language again at each call of a device function, which dominates its time."""
    languages = {value for value in function.__globals__.values() if value is tl or value is tl.core}
    if _patched_languages and languages <= _patched_languages:
        return None
    _patched_languages.update(languages)
    return original(function)


def _allow_loop_bounds(original: Function, tensor: Any, scope: Any) -> None:
    """Triton 3.6 calls int() on an array of one element, which NumPy 2.4 refuses."""
    original(tensor, scope)
    scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))
