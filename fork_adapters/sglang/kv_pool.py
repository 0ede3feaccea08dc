"""Builds the fork's KV pool for multi-head attention, in the format that a name selects."""

from __future__ import annotations

import inspect
from types import SimpleNamespace
from typing import Any

import torch

from backport_harness import Fork
from backport_harness.props import without_constructor

_CONFIGURE = "sglang.srt.mem_cache.kv_cache_dtype:configure_kv_cache_dtype"
_RUNNER = "sglang.srt.model_executor.model_runner:ModelRunner"


def new_pool(fork: Fork, name: str, model_dtype: torch.dtype, *, slots: int, heads: int, head_size: int) -> Any:
    """The fork's KV pool for one layer. Ahead of the slots that were asked for, it has slot 0 for padding."""
    return fork.get("sglang.srt.mem_cache.memory_pool:MHATokenToKVPool")(
        size=slots,
        page_size=1,
        dtype=_configured_dtype(fork, name, model_dtype),
        head_num=heads,
        head_dim=head_size,
        layer_num=1,
        device=fork.device,
        enable_memory_saver=False,
    )


def _configured_dtype(fork: Fork, name: str, model_dtype: torch.dtype) -> Any:
    """The dtype that `--kv-cache-dtype NAME` selects for a model that is neither quantised nor a draft."""
    if fork.has(_CONFIGURE):
        configure = fork.get(_CONFIGURE)
        switched_off = dict.fromkeys(inspect.signature(configure).parameters)
        return configure(**switched_off | {"server_args_kv_cache_dtype": name, "model_dtype": model_dtype})[1]
    configure = fork.get(f"{_RUNNER}.configure_kv_cache_dtype")
    settings = SimpleNamespace(kv_cache_dtype=name)
    runner = without_constructor(fork, fork.get(_RUNNER), server_args=settings, model=None, dtype=model_dtype)
    configure(runner)
    return runner.kv_cache_dtype
