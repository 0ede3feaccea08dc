"""The fork's Triton decode and extend attention, with the arguments of `backport_kernels.paged_attention`."""

from __future__ import annotations

import inspect
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from backport_harness import Fork
from backport_harness.errors import Absent

# Over an FP8 cache, the kernels round the query and the softmax weights to FP8 for their matrix products.
MULTIPLIES_IN_FP8 = True

_PACKAGES = ("sglang.kernels.ops.attention", "sglang.srt.layers.attention.triton_ops")
_SPLITS = 2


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
    """A batch with one new token in each request goes to the decode kernels, and any other to the extend kernel."""
    if q.element_size() == 1:
        raise Absent("SGLang's kernels round the query to FP8 themselves, which attention-fp8 compares")
    fork.not_tested("the attention backend that calls the Triton kernels, and the native attention kernels")
    fork.not_tested("attention over pages of more than one slot")
    # Both are looked up for every batch, so that a tree which lacks one does not agree on the other alone.
    decode, extend = _launcher(fork, "decode_attention"), _launcher(fork, "extend_attention")
    takes_scales = all("k_scale" in inspect.signature(launcher).parameters for launcher in (decode, extend))
    if not takes_scales and (k_scale, v_scale) != (1, 1):
        raise Absent("the tree's decode or extend attention takes no K and V scales")
    block_size, new_tokens = key_cache.shape[1], query_start_loc.diff().tolist()
    table = (block_table[:, :, None].long() * block_size + torch.arange(block_size, device=q.device)).flatten(1)
    slots = [row[:length] for row, length in zip(table, seq_lens.tolist(), strict=True)]
    keys, values, out = key_cache.flatten(0, 1), value_cache.flatten(0, 1), torch.full_like(q, torch.nan)

    if set(new_tokens) == {1}:
        attend = decode
        arguments = {"q": q, "o": out, **_cached_slots(slots), **_split_buffers(q, _SPLITS if split else 1)}
    else:
        attend = extend
        # The kernel reads only the prefix from the cache. It takes the new tokens' K and V in the query's type.
        prefixes = [row[: len(row) - count] for row, count in zip(slots, new_tokens, strict=True)]
        new_slots = torch.cat([row[len(prefix) :] for row, prefix in zip(slots, prefixes, strict=True)])
        arguments = {
            "q_extend": q,
            "k_extend": (keys.float()[new_slots] * k_scale).to(q.dtype),
            "v_extend": (values.float()[new_slots] * v_scale).to(q.dtype),
            "o_extend": out,
            "qo_indptr": query_start_loc.long(),
            **_cached_slots(prefixes),
            "custom_mask": None,
            "is_causal": True,
            "mask_indptr": None,
            "max_len_extend": max(new_tokens),
        }
    if "k_scale" in inspect.signature(attend).parameters:
        arguments |= {"k_scale": k_scale, "v_scale": v_scale}
    attend(**arguments, k_buffer=keys, v_buffer=values, sm_scale=sm_scale)
    return out


def _launcher(fork: Fork, module: str) -> Any:
    return fork.get(*(f"{package}.{module}:{module}_fwd" for package in _PACKAGES))


def _cached_slots(slots: list[Tensor]) -> dict[str, Any]:
    """The slots of all requests in one tensor, and where each request's slots start in it."""
    starts = list(accumulate(map(len, slots), initial=0))
    return {"kv_indices": torch.cat(slots), "kv_indptr": slots[0].new_tensor(starts, dtype=torch.int32)}


def _split_buffers(q: Tensor, splits: int) -> dict[str, Any]:
    """An engine leaves these buffers uninitialised, so they hold NaN."""
    requests, heads, size = q.shape
    return {
        "attn_logits": q.new_full((requests, heads, splits, size), torch.nan, dtype=torch.float32),
        "attn_lse": q.new_full((requests, heads, splits), torch.nan, dtype=torch.float32),
        "num_kv_splits": q.new_full((requests,), splits, dtype=torch.int32),
        "max_kv_splits": splits,
    }
