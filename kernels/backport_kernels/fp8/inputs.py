"""The arguments of the FP8 codecs."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.cache_dtype import FP8, fp8_dtype

NAN_CODE = 0x7F


def check_encode(x: Tensor, cache_dtype: str, scale: float) -> torch.dtype:
    """Checks the arguments, and returns the dtype of the codes."""
    validate.typed("x", x, validate.FLOATS)
    validate.scales(scale=scale)
    return fp8_dtype(cache_dtype)


def check_decode(codes: Tensor, scale: float) -> None:
    validate.typed("codes", codes, FP8)
    validate.scales(scale=scale)
