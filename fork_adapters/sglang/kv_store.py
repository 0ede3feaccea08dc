"""The FP8 store of the fork's KV pool, with the arguments of `backport_kernels.kv_store`."""

from __future__ import annotations

from types import SimpleNamespace

import torch
from torch import Tensor

from backport_harness import Fork

from .kv_pool import new_pool


def store_fp8(
    fork: Fork,
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_dtype: str,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
) -> None:
    """The caches' bytes are copied into a pool and back. Padding tokens go to the pool's slot 0, as in an engine."""
    fork.not_tested("the native and the fused FP8 stores, which a backend may call in place of the pool's Torch code")
    if key.dtype == torch.float32:
        fork.not_tested("the FP8 store of 16-bit K and V, whose quotients the pool rounds to 16 bits before FP8")
    blocks, block_size, heads, head_size = key_cache.shape
    name = "fp8_e4m3" if cache_dtype == "fp8" else cache_dtype
    sizes = {"slots": blocks * block_size, "heads": heads, "head_size": head_size}
    pool = new_pool(fork, name, key.dtype, **sizes)
    caches = [cache.view(torch.uint8) for cache in (key_cache, value_cache)]
    buffers = [buffer.view(torch.uint8)[1:].view(key_cache.shape) for buffer in pool.get_kv_buffer(0)]
    for buffer, cache in zip(buffers, caches, strict=True):
        buffer.copy_(cache)

    # The pool divides its inputs in place.
    rows = (tensor[: len(slot_mapping)].clone() for tensor in (key, value))
    scales = (torch.tensor(scale, dtype=torch.float32, device=key.device) for scale in (k_scale, v_scale))
    pool.set_kv_buffer(SimpleNamespace(layer_id=0), (slot_mapping.long() + 1).clamp(min=0), *rows, *scales)
    for buffer, cache in zip(buffers, caches, strict=True):
        cache.copy_(buffer)
