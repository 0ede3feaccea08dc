"""What the fork makes of the name of a KV cache format."""

from __future__ import annotations

import torch

from backport_harness import Fork
from backport_harness.errors import Absent

from .kv_pool import new_pool


def parse(fork: Fork, name: str, model_dtype: torch.dtype) -> tuple[torch.dtype, bool]:
    """The dtype of the cache's tensors, and whether it is quantised: the pool stores such a format as raw bytes."""
    if name == "fp8":
        raise Absent("SGLang has no format named fp8, only fp8_e4m3 and fp8_e5m2")
    pool = new_pool(fork, name, model_dtype, slots=1, heads=1, head_size=16)
    return pool.store_dtype, pool.store_dtype != pool.dtype
