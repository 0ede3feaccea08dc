"""Correct FP8 and bfloat16 arithmetic.

The interpreter keeps these types as unsigned integers. Its conversions lose the rounding carry and do not saturate,
and it adds and multiplies bfloat16 bit patterns as if they were numbers. A correct kernel would get the blame.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import triton.language as tl
from numpy.typing import NDArray
from triton.runtime import interpreter

from backport_harness.errors import HarnessFault
from backport_harness.interpreter.wrapping import Function, wrap
from backport_harness.ledger import LEDGER

_NATIVE = {"fp16": np.float16, "fp32": np.float32, "fp64": np.float64}
_EMULATED = {
    "bf16": torch.bfloat16,
    "fp8e4nv": torch.float8_e4m3fn,
    "fp8e5": torch.float8_e5m2,
    "fp8e4b8": torch.float8_e4m3fnuz,
    "fp8e5b16": torch.float8_e5m2fnuz,
}
_ARITHMETIC = ("binary_op", "unary_op", "ternary_op", "create_fma", "create_dot", "create_rsqrt", "create_erf")


def install() -> None:
    builder = interpreter.InterpreterBuilder
    interpreter._convert_float = _convert
    wrap(builder, "cast_impl", _cast)
    for name in _ARITHMETIC:
        wrap(builder, name, _in_float32)
    builder.get_bf16 = lambda self, value: _narrow(self.get_fp32(value), tl.bfloat16)
    wrap(interpreter.ReduceScanOpInterface, "apply", _reduce_in_float32)


def _decode(data: NDArray[Any], dtype: Any) -> NDArray[Any]:
    if dtype.name in _NATIVE:
        return data.view(_NATIVE[dtype.name])
    bits = torch.from_numpy(np.array(data).view(f"int{dtype.primitive_bitwidth}"))
    return bits.view(_torch_type(dtype)).float().numpy()


def _encode(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """The bit patterns, rounded to nearest even. FP8 saturates, as NVIDIA's conversion does."""
    width = dtype.primitive_bitwidth
    if dtype.name in _NATIVE:
        return values.astype(_NATIVE[dtype.name]).view(f"uint{width}")
    target = _torch_type(dtype)
    wide = torch.from_numpy(np.array(values, dtype=np.float32))
    if width == 8:
        wide = wide.clamp(-torch.finfo(target).max, torch.finfo(target).max)
    return wide.to(target).view(torch.int8 if width == 8 else torch.int16).numpy().view(f"uint{width}")


def _torch_type(dtype: Any) -> torch.dtype:
    if dtype.name not in _EMULATED:
        raise HarnessFault(f"the interpreter has no correct conversion for {dtype.name}")
    if dtype.name == "bf16":
        LEDGER.substitutions.add("bfloat16 in Triton's interpreter: computed in float32 and rounded by torch")
    else:
        LEDGER.substitutions.add("FP8 casts in Triton's interpreter: clamped to the finite range and rounded by torch")
        LEDGER.not_tested.add("how a GPU's own FP8 conversion saturates")
    return _EMULATED[dtype.name]


def _convert(data: NDArray[Any], source: Any, target: Any, rounding: Any) -> NDArray[Any]:
    values = _decode(data, source)
    bits = _encode(values, target)
    if getattr(rounding, "name", None) == "RTZ":
        bits = bits - (np.abs(_decode(bits, target)) > np.abs(values)).astype(bits.dtype)
    return bits


def _is_emulated(value: Any) -> bool:
    # The result of a comparison holds booleans and keeps the type of its operands.
    return (
        isinstance(value, interpreter.TensorHandle)
        and value.dtype.scalar.name in _EMULATED
        and value.data.dtype != np.bool_
    )


def _widen(handle: Any) -> Any:
    return interpreter.TensorHandle(_decode(handle.data, handle.dtype.scalar), tl.float32)


def _narrow(handle: Any, dtype: Any) -> Any:
    return interpreter.TensorHandle(_encode(handle.data, dtype), dtype)


def _cast(original: Function, builder: Any, source: Any, target: Any) -> Any:
    if _is_emulated(source):
        source = _widen(source)
    return _narrow(source, target.scalar) if target.scalar.name in _EMULATED else original(builder, source, target)


def _in_float32(original: Function, builder: Any, *args: Any) -> Any:
    if not any(map(_is_emulated, args)):
        return original(builder, *args)
    result = original(builder, *(_widen(arg) if _is_emulated(arg) else arg for arg in args))
    # The last operand has the type of the result: it is the accumulator of a product, or a branch of a selection.
    last = [arg for arg in args if isinstance(arg, interpreter.TensorHandle)][-1]
    return _narrow(result, last.dtype.scalar) if _is_emulated(last) and result.data.dtype != np.bool_ else result


def _reduce_in_float32(original: Function, operation: Any, operands: Any) -> Any:
    if not isinstance(operands, tuple) or not any(_is_emulated(operand.handle) for operand in operands):
        return original(operation, operands)
    wide = tuple(_retype(item, _widen(item.handle)) if _is_emulated(item.handle) else item for item in operands)
    return tuple(
        _retype(result, _narrow(result.handle, operand.dtype)) if _is_emulated(operand.handle) else result
        for result, operand in zip(original(operation, wide), operands, strict=True)
    )


def _retype(tensor: Any, handle: Any) -> Any:
    return tl.tensor(handle, tl.block_type(handle.dtype, tensor.type.shape) if tensor.type.is_block() else handle.dtype)
