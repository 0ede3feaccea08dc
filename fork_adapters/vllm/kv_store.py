"""The fork's Triton KV stores, with the arguments of `backport_kernels.kv_store`."""

from __future__ import annotations

import inspect

import torch
from torch import Tensor

from backport_harness import Fork

from .presets import with_a_card

_MODULES = ("vllm.v1.attention.ops.triton_reshape_and_cache_flash", "vllm.attention.ops.triton_reshape_and_cache_flash")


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
    """The fork gets the caches as raw bytes, as it does in an engine."""
    store = fork.get(*(f"{module}:triton_reshape_and_cache_flash" for module in _MODULES))
    fork.not_tested("the native FP8 store, which a backend may call in place of the Triton one")
    caches = (cache.view(torch.uint8) for cache in (key_cache, value_cache))
    scales = (torch.tensor(scale, dtype=torch.float32, device=key.device) for scale in (k_scale, v_scale))
    with with_a_card(fork):
        store(key, value, *caches, slot_mapping, cache_dtype, *scales)


def store_per_token_head(
    fork: Fork,
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    k_scales: Tensor,
    v_scales: Tensor,
    slot_mapping: Tensor,
) -> None:
    """One scale for each token and head. The caches are int8, as in the reference's `store_int8`, or float8."""
    store = fork.get(*(f"{module}:triton_reshape_and_cache_flash_per_token_head_quant" for module in _MODULES))
    options = {}
    if "kv_quant_mode" in inspect.signature(store).parameters:
        kind = "INT8" if key_cache.dtype == torch.int8 else "FP8"
        options["kv_quant_mode"] = fork.get(f"vllm.v1.kv_cache_interface:KVQuantMode.{kind}_PER_TOKEN_HEAD")
    store(key, value, key_cache, value_cache, k_scales, v_scales, slot_mapping, **options)
