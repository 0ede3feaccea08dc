"""The FP8 codecs in Torch."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels.fp8.inputs import NAN_CODE, check_decode, check_encode


def encode(x: Tensor, cache_dtype: str, scale: float = 1.0) -> Tensor:
    """The codes nearest to x / scale, ties to even. Overflow and infinity saturate, and NaN becomes 0x7F."""
    dtype = check_encode(x, cache_dtype, scale)
    largest = torch.finfo(dtype).max
    # On a GPU, Torch divides by a Python number by multiplying with its reciprocal.
    scaled = x.float() / torch.tensor(scale, dtype=torch.float32, device=x.device)
    # What the cast does on overflow depends on the version of Torch.
    codes = scaled.clamp(-largest, largest).to(dtype)
    return codes.view(torch.uint8).masked_fill(scaled.isnan(), NAN_CODE).view(dtype)


def decode(codes: Tensor, scale: float = 1.0) -> Tensor:
    """The float32 values of the codes, times the scale. The dtype of `codes` says which format they are in."""
    check_decode(codes, scale)
    return codes.float() * scale
