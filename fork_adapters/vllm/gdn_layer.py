"""The core of the fork's Gated DeltaNet layer: its routing, and the convolution and delta-rule kernels behind it."""

from __future__ import annotations

import functools
import inspect
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from backport_harness import Fork
from backport_harness.props import as_on_a_gpu, supply_rearrange, without_constructor

from .delta_rule import PACKAGES
from .gdn import LAYER_NAME

_LAYERS = (
    "vllm.model_executor.layers.mamba.gdn.qwen_gdn_linear_attn:QwenGatedDeltaNetAttention",
    "vllm.model_executor.layers.mamba.gdn_linear_attn:GatedDeltaNetAttention",
    "vllm.model_executor.models.qwen3_next:Qwen3NextGatedDeltaNet",
)


class Weights(NamedTuple):
    """`conv` is [channels, width] and `bias` [channels], in float16. The other two are [value_heads], in float32."""

    conv: Tensor
    bias: Tensor
    a_log: Tensor
    dt_bias: Tensor


class Layer:
    """Works in place on `histories` [slots, channels, width - 1] and `states` [slots, value_heads, value, key].

    The channels are the queries, the keys and the values, in this order.
    """

    def __init__(self, fork: Fork, weights: Weights, histories: Tensor, states: Tensor) -> None:
        self.fork = fork
        supply_rearrange(fork)
        with fork.substitute(torch, "compile", _uncompiled, because="methods of the layer run as they are written"):
            real = fork.get(*_LAYERS)
        self._module = fork.get(real.__module__)
        dim_first = getattr(self._module, "is_conv_state_dim_first", bool)()
        self._cache = (histories if dim_first else histories.transpose(1, 2), states)
        _, value_heads, value_size, key_size = states.shape
        key_dim = (len(weights.conv) - value_heads * value_size) // 2
        self._layer = without_constructor(
            fork,
            real,
            prefix=LAYER_NAME,
            kv_cache=self._cache,
            conv1d=SimpleNamespace(weight=weights.conv.unsqueeze(1), bias=weights.bias),
            activation="silu",
            A_log=weights.a_log,
            dt_bias=weights.dt_bias,
            beta_scale=1.0,
            tp_size=1,
            num_k_heads=key_dim // key_size,
            num_v_heads=value_heads,
            head_k_dim=key_size,
            head_v_dim=value_size,
            key_dim=key_dim,
            value_dim=value_heads * value_size,
            gdn_prefill_backend="triton",
            chunk_gated_delta_rule=_prefill_rule(fork, self._module),
        )

    def forward(self, metadata: Any, x: Tensor, a: Tensor, b: Tensor, out: Tensor) -> None:
        """`x` is [tokens, channels], `a` and `b` [tokens, value_heads], and `out` [tokens, value_heads, value]."""
        core = self._layer._forward_core
        cache = {"kv_cache": self._cache} if "kv_cache" in inspect.signature(core).parameters else {}
        context = SimpleNamespace(attn_metadata={LAYER_NAME: metadata})
        given = self.fork.substitute(self._module, "get_forward_context", lambda: context, because="holds the metadata")
        with given, as_on_a_gpu(self.fork):
            # The convolution overwrites its input in a decode.
            core(mixed_qkv=x.clone(), b=b, a=a, core_attn_out=out, **cache)


def _prefill_rule(fork: Fork, module: Any) -> Any:
    """The chunked kernels need block pointers, which later versions of Triton lack, and are slow to interpret."""
    if fork.device == "cuda" and tuple(map(int, triton.__version__.split(".")[:2])) <= (3, 6):
        return without_constructor(fork, module.ChunkGatedDeltaRule).forward_native
    return functools.partial(_recurrent, fork)


def _recurrent(fork: Fork, *, initial_state: Tensor, cu_seqlens: Tensor, **arguments: Any) -> tuple[Tensor, Tensor]:
    fork.substituted("the chunked delta rule: the fork's own recurrent kernel, token by token")
    fork.not_tested("the chunked delta-rule kernel, in whose place the fork's recurrent one ran")
    # Slot 0 is left empty, because some trees skip it. The kernel wants a slot for each token of a row.
    states = torch.cat([initial_state[:1], initial_state])
    slots = torch.arange(1, len(states), dtype=torch.int32, device=states.device)
    out, _ = fork.get(*(f"{package}.fused_recurrent:fused_recurrent_gated_delta_rule" for package in PACKAGES))(
        **{name: arguments[name] for name in ("q", "k", "v", "g", "beta", "use_qk_l2norm_in_kernel")},
        initial_state=states,
        inplace_final_state=True,
        cu_seqlens=cu_seqlens,
        ssm_state_indices=slots[:, None].repeat(1, arguments["q"].shape[1]),
    )
    return out, states[1:]


def _uncompiled(function: object = None, **options: object) -> object:
    return function or _uncompiled
