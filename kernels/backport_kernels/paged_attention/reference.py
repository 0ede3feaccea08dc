"""Paged attention in Torch, one request at a time, in float64."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.paged_attention.inputs import prepare


def paged_attention(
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
    out: Tensor | None = None,
) -> Tensor:
    """Attends from q [tokens, heads, head_size], the last tokens of each sequence, to the positions up to their own.

    Tokens of no request, and of a padding request whose `seq_lens` is 0, keep what `out` held.
    """
    out = prepare(
        q, key_cache, value_cache, block_table, query_start_loc, seq_lens, cache_dtype, sm_scale, k_scale, v_scale, out
    )
    blocks, block_size, kv_heads, _ = key_cache.shape
    for request, (start, end) in enumerate(validate.spans(query_start_loc, len(q))):
        length = int(seq_lens[request])
        if start == end or length == 0:
            continue
        validate.require(end - start <= length, f"request {request} has {end - start} queries and length {length}")
        validate.require(length <= block_table.shape[1] * block_size, f"block_table is too short for request {request}")
        pages = block_table[request, : -(-length // block_size)].tolist()
        validate.within("block_table", pages, blocks)
        keys, values = (
            torch.cat([cache[page].double() for page in pages])[:length].repeat_interleave(q.shape[1] // kv_heads, 1)
            for cache in (key_cache, value_cache)
        )
        scores = torch.einsum("qhd,khd->hqk", q[start:end].double(), keys * k_scale) * sm_scale
        positions = torch.arange(length, device=q.device)
        future = positions > positions[start - end :, None]
        out[start:end] = torch.einsum(
            "hqk,khd->qhd", scores.masked_fill(future, -torch.inf).softmax(-1), values * v_scale
        )
    return out
