"""What the fork makes of the name of a KV cache format."""

from __future__ import annotations

from types import SimpleNamespace

import torch

from backport_harness import Fork

_HOMES = ("vllm.utils.torch_utils", "vllm.v1.kv_cache_interface", "vllm.v1.attention.backend")


def parse(fork: Fork, name: str, model_dtype: torch.dtype) -> tuple[torch.dtype, bool]:
    """The dtype of the cache's tensors, and whether it counts as quantised."""
    dtype = fork.get("vllm.utils.torch_utils:kv_cache_dtype_str_to_dtype")(name, SimpleNamespace(dtype=model_dtype))
    return dtype, fork.get(*(f"{module}:is_quantized_kv_cache" for module in _HOMES))(name)
