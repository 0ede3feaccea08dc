"""The arguments of the paged stores."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.cache_dtype import check_caches, fp8_dtype

INT8_LARGEST = 127.0
INT8_SMALLEST_SCALE = 1e-6


def check_fp8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_dtype: str,
    k_scale: float,
    v_scale: float,
) -> None:
    check_caches(key_cache, value_cache, cache_dtype, fp8_dtype(cache_dtype))
    validate.scales(k_scale=k_scale, v_scale=v_scale)
    _check_tokens(key, value, key_cache, value_cache, slot_mapping)


def check_int8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    k_scales: Tensor,
    v_scales: Tensor,
    slot_mapping: Tensor,
) -> None:
    check_caches(key_cache, value_cache, "int8_per_token_head", torch.int8)
    validate.tensor("k_scales", k_scales, key_cache.shape[:3], [torch.float32])
    validate.tensor("v_scales", v_scales, key_cache.shape[:3], [torch.float32])
    validate.one_device(key_cache=key_cache, k_scales=k_scales, v_scales=v_scales)
    _check_tokens(key, value, key_cache, value_cache, slot_mapping)


def _check_tokens(key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slot_mapping: Tensor) -> None:
    validate.tensor("slot_mapping", slot_mapping, [None], validate.INDICES)
    for name, rows in (("key", key), ("value", value)):
        validate.tensor(name, rows, [None, *key_cache.shape[2:]], validate.FLOATS)
        validate.require(len(rows) >= len(slot_mapping), f"{name} has {len(rows)} rows for {len(slot_mapping)} slots")
    validate.dense_rows(key=key, value=value, slot_mapping=slot_mapping)
    validate.one_device(key=key, value=value, key_cache=key_cache, value_cache=value_cache, slot_mapping=slot_mapping)
