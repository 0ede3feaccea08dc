"""The common functions of `triton.language.extra.libdevice`, which are empty shells until a GPU backend fills them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

from backport_harness.ledger import LEDGER

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log1p", "log2", "rint", "tanh", "trunc")},
    "fast_expf": np.exp,
    "fast_log2f": np.log2,
    "fast_logf": np.log,
    "nearbyint": np.rint,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def install() -> None:
    for name, function in _FUNCTIONS.items():
        setattr(libdevice, name, _elementwise(name, function))


def _elementwise(name: str, function: Callable[..., Any]) -> Callable[[Any], Any]:
    def apply(tensor: Any) -> Any:
        if not (tensor.dtype.is_fp32() or tensor.dtype.is_fp64()):
            raise TypeError(f"libdevice.{name} takes float32 or float64, not {tensor.dtype}")
        LEDGER.substitutions.add(f"libdevice.{name}: computed by NumPy")
        data = tensor.handle.data
        result = function(data.astype(np.float64)).astype(data.dtype)
        return tl.tensor(interpreter.TensorHandle(result, tensor.dtype), tensor.type)

    return apply
