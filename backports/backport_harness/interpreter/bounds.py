"""Checks every load, store and atomic against the tensor that its pointer came from.

Each pointer carries its origin, so a stray access is found even where it lands inside another argument. The stray
lanes are masked off, the launch runs to its end, and then it raises OutOfBounds.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from backport_harness.errors import OutOfBounds
from backport_harness.interpreter.launches import bind_arguments
from backport_harness.interpreter.wrapping import Function, wrap
from backport_harness.ledger import LEDGER

# The operations that make a pointer from pointers. Not every version of Triton has all of them.
_DERIVING = (
    "create_addptr",
    "create_bitcast",
    "create_broadcast",
    "create_cat",
    "create_expand_dims",
    "create_gather",
    "create_join",
    "create_reshape",
    "create_select",
    "create_splat",
    "create_trans",
    "create_unsplat",
)


@dataclass(frozen=True)
class Extent:
    """The bytes from a tensor's first element to its last."""

    start: int
    end: int


@dataclass
class Launch:
    names: dict[Extent, str] = field(default_factory=dict)
    strays: Counter[tuple[str, int, Extent]] = field(default_factory=Counter)
    offsets: dict[tuple[str, int, Extent], int] = field(default_factory=dict)


_launches: list[Launch] = []


def install() -> None:
    builder = interpreter.InterpreterBuilder
    wrap(interpreter.GridExecutor, "__call__", _launch)
    wrap(interpreter, "_implicit_cvt", _mark_argument)
    for name in _DERIVING:
        if hasattr(builder, name):
            wrap(builder, name, _pass_origins_on)
    for name in ("TensorDescHandle", "BlockPointerHandle"):
        if hasattr(interpreter, name):
            wrap(getattr(interpreter, name), "materialize_pointers", _pass_base_on)
    wrap(interpreter.TensorHandle, "clone", lambda original, handle: _inherit(original(handle), [handle]))
    wrap(builder, "create_masked_load", _load)
    wrap(builder, "create_masked_store", _store)
    wrap(builder, "create_atomic_rmw", _atomic)
    wrap(builder, "create_atomic_cas", _compare_and_swap)


def _extent(argument: Any) -> Extent:
    tensor = interpreter._unwrap_tensor(argument)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return Extent(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size() * bool(tensor.numel()))


def _launch(original: Function, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    launch = Launch()
    for name, value in bind_arguments(executor, args, kwargs).items():
        if hasattr(value, "data_ptr"):
            launch.names.setdefault(_extent(value), name)
    _launches.append(launch)
    try:
        result = original(executor, *args, **kwargs)
    finally:
        _launches.pop()
    if launch.strays:
        raise OutOfBounds("; ".join(_describe(launch, stray, executor.fn.__name__) for stray in launch.strays))
    return result


def _describe(launch: Launch, stray: tuple[str, int, Extent], kernel: str) -> str:
    access, size, extent = stray
    count = launch.strays[stray]
    return (
        f"{count} invalid {size}-byte {access}{'s' * (count > 1)} in {kernel}, from byte {launch.offsets[stray]} of "
        f"{launch.names.get(extent, 'a tensor')}, which has {extent.end - extent.start}"
    )


def _mark_argument(original: Function, argument: Any) -> Any:
    converted = original(argument)
    if hasattr(argument, "data_ptr"):
        converted.handle.origins = (_extent(argument),)
    return converted


def _inherit(handle: Any, sources: Any) -> Any:
    if origins := tuple(dict.fromkeys(extent for source in sources for extent in getattr(source, "origins", ()))):
        handle.origins = origins
    return handle


def _pass_origins_on(original: Function, builder: Any, *args: Any) -> Any:
    return _inherit(original(builder, *args), args)


def _pass_base_on(original: Function, block: Any, *args: Any) -> Any:
    pointers, mask = original(block, *args)
    return _inherit(pointers, [block.base]), mask


def _checked(pointers: Any, mask: Any, access: str) -> Any:
    """The mask without the stray lanes, as booleans: the interpreter misreads a mask of any other type."""
    active = np.broadcast_to(mask.data, pointers.data.shape).astype(np.bool_)
    origins = getattr(pointers, "origins", ())
    if not origins:
        LEDGER.not_tested.add("the bounds of pointers that a kernel makes from integers")
        return interpreter.TensorHandle(active, tl.int1)
    size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
    addresses = pointers.data.astype(np.int64)
    stray = active
    for extent in origins:
        stray = stray & ((addresses < extent.start) | (addresses > extent.end - size))
    if stray.any():
        key = (access, size, origins[0])
        _launches[-1].strays[key] += int(stray.sum())
        _launches[-1].offsets.setdefault(key, int(addresses[stray].flat[0]) - origins[0].start)
    return interpreter.TensorHandle(active & ~stray, tl.int1)


def _load(original: Function, builder: Any, pointers: Any, mask: Any, *rest: Any) -> Any:
    return original(builder, pointers, _checked(pointers, mask, "read"), *rest)


def _store(original: Function, builder: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
    return original(builder, pointers, value, _checked(pointers, mask, "write"), *rest)


def _atomic(original: Function, builder: Any, operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
    return original(builder, operation, pointers, value, _checked(pointers, mask, "atomic"), *rest)


def _compare_and_swap(original: Function, builder: Any, pointers: Any, expected: Any, *rest: Any) -> Any:
    everywhere = interpreter.TensorHandle(np.ones(pointers.data.shape, dtype=np.bool_), tl.int1)
    # It takes no mask, so the whole operation is left out. Reporting success ends a kernel's spin loop.
    return original(builder, pointers, expected, *rest) if _checked(pointers, everywhere, "atomic") else expected
