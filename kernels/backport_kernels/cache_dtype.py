"""The names of KV cache formats, and the rule that a cache is read and written only as what it is."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate

FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)

_STORAGE = {
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
    "fp8": torch.float8_e4m3fn,
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
    "int8_per_token_head": torch.int8,
}


def parse_cache_dtype(name: str, model_dtype: torch.dtype) -> torch.dtype:
    """The dtype of a cache's tensors. `auto` keeps the model's."""
    if name == "auto":
        validate.require(model_dtype in validate.FLOATS, f"a model cannot have the dtype {model_dtype}")
        return model_dtype
    validate.require(name in _STORAGE, f"the cache dtype {name!r} is not supported: use auto, {', '.join(_STORAGE)}")
    return _STORAGE[name]


def is_quantized(name: str) -> bool:
    return parse_cache_dtype(name, torch.float32) not in validate.FLOATS


def fp8_dtype(name: str) -> torch.dtype:
    dtype = parse_cache_dtype(name, torch.float32)
    validate.require(dtype in FP8, f"the cache dtype {name!r} is not an FP8 format: use fp8, fp8_e4m3 or fp8_e5m2")
    return dtype


def check_caches(key_cache: Tensor, value_cache: Tensor, name: str, dtype: torch.dtype) -> None:
    """Checks two caches of [blocks, block_size, kv_heads, head_size] against the format that the caller named."""
    for label, cache in (("key_cache", key_cache), ("value_cache", value_cache)):
        if isinstance(cache, Tensor) and cache.dtype != dtype:
            # Raw bytes do not say what they hold, so a mix-up of e4m3 and e5m2 could not be noticed.
            hint = ": view raw bytes as the format they were written in" if cache.dtype == torch.uint8 else ""
            raise ValueError(f"{label} holds {cache.dtype}, and the cache dtype {name!r} means {dtype}{hint}")
    validate.tensor("key_cache", key_cache, [None] * 4, [dtype])
    validate.tensor("value_cache", value_cache, key_cache.shape, [dtype])
    validate.require(key_cache.numel() > 0, f"key_cache is empty: its shape is {list(key_cache.shape)}")
    validate.dense_rows(key_cache=key_cache, value_cache=value_cache)
