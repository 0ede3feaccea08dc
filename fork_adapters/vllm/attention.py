"""The fork's Triton attention, with the arguments of `backport_kernels.paged_attention`."""

from __future__ import annotations

import inspect
from typing import Any

import torch
from torch import Tensor

from backport_harness import Fork

from .presets import with_a_card

_MODULES = ("vllm.v1.attention.ops.triton_unified_attention", "vllm.attention.ops.triton_unified_attention")
_SEGMENTS = 2


def paged_attention(
    fork: Fork,
    q: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    block_table: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    cache_dtype: str,
    *,
    sm_scale: float,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
    split: bool = False,
) -> Tensor:
    """The result is in float16. An FP8 query has the scale 1."""
    attend = fork.get(*(f"{module}:unified_attention" for module in _MODULES))
    fork.not_tested("the attention backend that calls the Triton kernel, and the native attention kernels")
    parameters = inspect.signature(attend).parameters
    out = torch.full(q.shape, torch.nan, dtype=torch.float16, device=q.device)

    def descale(scale: float) -> Tensor:
        return torch.tensor(scale, device=q.device).expand(len(seq_lens), key_cache.shape[2])

    arguments = {
        "q": q,
        "k": key_cache,
        "v": value_cache,
        "out": out,
        "cu_seqlens_q": query_start_loc,
        "max_seqlen_q": int(query_start_loc.diff().max()),
        "seqused_k": seq_lens,
        "max_seqlen_k": int(seq_lens.max()),
        "softmax_scale": sm_scale,
        "causal": True,
        "window_size": (-1, -1),
        "block_table": block_table,
        "softcap": 0,
        "k_descale": descale(k_scale),
        "v_descale": descale(v_scale),
        **(_split_buffers(q) if split and "softmax_segm_output" in parameters else {}),
    }
    if cache_dtype != "auto" and "kv_quant_mode" in parameters:
        # Without it the kernel ignores the scales, and the fork would get the blame.
        arguments["kv_quant_mode"] = fork.get("vllm.v1.kv_cache_interface:get_kv_quant_mode")(cache_dtype)
    with with_a_card(fork):
        try:
            attend(**arguments, q_descale=descale(1.0) if q.element_size() == 1 else None)
        except AssertionError as refusal:
            # Older trees take an FP8 query only without its scale, which is how their backend passes it.
            if "Q scales" not in str(refusal):
                raise
            attend(**arguments, q_descale=None)
    return out


def _split_buffers(q: Tensor) -> dict[str, Any]:
    tokens, heads, size = q.shape
    shape = (tokens, heads, _SEGMENTS)
    return {
        "seq_threshold_3D": tokens,
        "num_par_softmax_segments": _SEGMENTS,
        "softmax_segm_output": torch.zeros(*shape, 1 << (size - 1).bit_length(), device=q.device),
        "softmax_segm_max": torch.zeros(shape, device=q.device),
        "softmax_segm_expsum": torch.zeros(shape, device=q.device),
    }
