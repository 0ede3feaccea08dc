"""Test data that is the same on every machine and in every version of Torch."""

from __future__ import annotations

import math

import torch
from torch import Tensor


def uniform(seed: int, *shape: int) -> Tensor:
    """Float32 values in [-2, 2) from a 32-bit linear congruential generator."""
    values = []
    for _ in range(math.prod(shape)):
        seed = (1664525 * seed + 1013904223) % 2**32
        values.append(4 * (seed >> 8) / 2**24 - 2)
    return torch.tensor(values, dtype=torch.float32).reshape(shape)
