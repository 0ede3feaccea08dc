"""The arguments of paged attention."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.cache_dtype import FP8, check_caches, parse_cache_dtype


def prepare(
    q: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    block_table: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    cache_dtype: str,
    sm_scale: float,
    k_scale: float,
    v_scale: float,
    out: Tensor | None,
) -> Tensor:
    """Checks the arguments, and returns the tensor to fill."""
    validate.tensor("q", q, [None] * 3, validate.FLOATS)
    dtype = parse_cache_dtype(cache_dtype, q.dtype)
    validate.require(dtype != torch.int8, f"attention over a cache of {cache_dtype!r} is not supported")
    check_caches(key_cache, value_cache, cache_dtype, dtype)
    validate.scales(sm_scale=sm_scale, k_scale=k_scale, v_scale=v_scale)
    validate.require(dtype in FP8 or k_scale == v_scale == 1, f"a cache of {dtype} takes no k_scale or v_scale")
    heads, kv_heads = q.shape[1], key_cache.shape[2]
    validate.tensor("q", q, [None, None, key_cache.shape[3]], validate.FLOATS)
    validate.require(
        heads > 0 and heads % kv_heads == 0, f"{heads} query heads cannot share {kv_heads} KV heads evenly"
    )
    count = validate.requests(query_start_loc)
    validate.tensor("seq_lens", seq_lens, [count], validate.INDICES)
    validate.tensor("block_table", block_table, [count, None], validate.INDICES)
    validate.dense_rows(q=q, seq_lens=seq_lens, block_table=block_table)
    validate.one_device(
        q=q,
        key_cache=key_cache,
        value_cache=value_cache,
        block_table=block_table,
        query_start_loc=query_start_loc,
        seq_lens=seq_lens,
    )
    return validate.output(out, q)
