"""The paged stores in Triton."""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from backport_kernels.fp8.kernel import codec, to_codes
from backport_kernels.kv_store.inputs import INT8_LARGEST, INT8_SMALLEST_SCALE, check_fp8, check_int8
from backport_kernels.launch import ceil_div, jit, launch, power_of_two

# The values of K, and as many of V, that a program takes, and its warps.
_FP8 = (1024, 2)
_INT8 = (2048, 4)


def store_fp8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_dtype: str,
    k_scale: float = 1.0,
    v_scale: float = 1.0,
) -> None:
    """See the reference. A slot outside the cache is skipped."""
    check_fp8(key, value, key_cache, value_cache, slot_mapping, cache_dtype, k_scale, v_scale)
    caches = (key_cache.view(torch.uint8), value_cache.view(torch.uint8))
    _run(key, value, caches, slot_mapping, (float(k_scale), float(v_scale)), None, _FP8, **codec(key_cache))


def store_int8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    k_scales: Tensor,
    v_scales: Tensor,
    slot_mapping: Tensor,
) -> None:
    """See the reference. A slot outside the cache is skipped."""
    check_int8(key, value, key_cache, value_cache, k_scales, v_scales, slot_mapping)
    strides = (*k_scales.stride(), *v_scales.stride())
    # A fused multiply-add would round once where the reference rounds twice.
    options = {"E5M2": False, "NATIVE": False, "enable_fp_fusion": False}
    _run(key, value, (key_cache, value_cache), slot_mapping, (k_scales, v_scales), strides, _INT8, **options)


def _run(
    key: Tensor,
    value: Tensor,
    caches: tuple[Tensor, Tensor],
    slot_mapping: Tensor,
    scales: tuple[float, float] | tuple[Tensor, Tensor],
    scale_strides: tuple[int, ...] | None,
    tuning: tuple[int, int],
    **options: bool,
) -> None:
    blocks, block_size, heads, head_size = caches[0].shape
    lanes = power_of_two(head_size)
    rows = max(tuning[0] // lanes, 1)
    launch(
        _store,
        (ceil_div(len(slot_mapping) * heads, rows),),
        key,
        value,
        *caches,
        slot_mapping,
        *scales,
        len(slot_mapping),
        blocks * block_size,
        key.stride()[:2],
        value.stride()[:2],
        caches[0].stride()[:3],
        caches[1].stride()[:3],
        scale_strides,
        BLOCK=block_size,
        HEADS=heads,
        SIZE=head_size,
        ROWS=rows,
        LANES=lanes,
        num_warps=tuning[1],
        **options,
    )


_LARGEST = tl.constexpr(INT8_LARGEST)
_SMALLEST_SCALE = tl.constexpr(INT8_SMALLEST_SCALE)


@jit
def _store(
    key: tl.tensor,
    value: tl.tensor,
    key_cache: tl.tensor,
    value_cache: tl.tensor,
    slot_mapping: tl.tensor,
    k_scale: tl.tensor,
    v_scale: tl.tensor,
    tokens: tl.tensor,
    slots: tl.tensor,
    key_strides: tl.tuple,
    value_strides: tl.tuple,
    key_cache_strides: tl.tuple,
    value_cache_strides: tl.tuple,
    scale_strides: tl.tuple | None,
    BLOCK: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    E5M2: tl.constexpr,
    NATIVE: tl.constexpr,
) -> None:
    """A row is one head of one token. The scales are INT8's outputs with `scale_strides`, or else FP8's inputs."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    lane = tl.arange(0, LANES)[None, :]
    token, head = (row // HEADS).to(tl.int64), (row % HEADS).to(tl.int64)
    # Padding tokens are read too, so that the loads need not wait for the slots. Each value is read once,
    # and should not push anything else out of the L2 cache.
    inside = (token < tokens) & (lane < SIZE)
    slot = tl.load(slot_mapping + token, mask=token < tokens, other=-1).to(tl.int64)
    k = tl.load(key + token * key_strides[0] + head * key_strides[1] + lane, inside, 0, eviction_policy="evict_first")
    v = tl.load(
        value + token * value_strides[0] + head * value_strides[1] + lane, inside, 0, eviction_policy="evict_first"
    )
    live = (slot >= 0) & (slot < slots)
    block, offset = slot // BLOCK, slot % BLOCK
    if scale_strides is None:
        k_codes, v_codes = to_codes(k, k_scale, E5M2, NATIVE), to_codes(v, v_scale, E5M2, NATIVE)
    else:
        k_codes = _to_int8(k, k_scale + _place(block, offset, head, scale_strides[:3]), live)
        v_codes = _to_int8(v, v_scale + _place(block, offset, head, scale_strides[3:]), live)
    tl.store(key_cache + _place(block, offset, head, key_cache_strides) + lane, k_codes, mask=live & inside)
    tl.store(value_cache + _place(block, offset, head, value_cache_strides) + lane, v_codes, mask=live & inside)


@jit
def _place(block: tl.tensor, offset: tl.tensor, head: tl.tensor, strides: tl.tuple) -> tl.tensor:
    return block * strides[0] + offset * strides[1] + head * strides[2]


@jit
def _to_int8(heads: tl.tensor, scales: tl.tensor, live: tl.tensor) -> tl.tensor:
    """Stores each row's scale, and returns its codes."""
    x = heads.to(tl.float32)
    scale = tl.maximum(tl.div_rn(tl.max(tl.abs(x), axis=1, keep_dims=True), _LARGEST), _SMALLEST_SCALE)
    tl.store(scales, scale, mask=live)
    scaled = x * tl.div_rn(1.0, scale)
    return (scaled + tl.where(scaled < 0, -0.5, 0.5)).to(tl.int8)
