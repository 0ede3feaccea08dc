"""Paged attention in Triton: an online softmax over tiles of positions, split across programs for small batches."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from backport_kernels.cache_dtype import FP8
from backport_kernels.fp8.kernel import codec, pair_to_half, to_half
from backport_kernels.launch import capability, count_tiles, find_tile, jit, launch, only_if, power_of_two, scan_width
from backport_kernels.paged_attention.combine import combine
from backport_kernels.paged_attention.inputs import prepare


class _Tuning(NamedTuple):
    rows: int
    positions: int
    warps: int
    stages: int
    # Sequences are split until there are this many programs, or each is in `most_splits` parts.
    programs: int
    most_splits: int = 32
    # Whether the kernel reads one tile ahead, in place of the compiler's stages. Such reads can be marked as needed
    # once, so that they push less out of the L2 cache. That saves a few microseconds, but lowers the steady rate.
    ahead: bool = False


_SMALL_DECODE = _Tuning(rows=4, positions=16, warps=1, stages=1, programs=1024, most_splits=128, ahead=True)
_DECODE = _Tuning(rows=16, positions=32, warps=2, stages=5, programs=512)
_PREFILL = _Tuning(rows=64, positions=64, warps=4, stages=3, programs=128)
# The smallest depth of a matrix product.
_DOT = 16
# Triton 3.4 cannot multiply matrices of few rows, or start a kernel before the last one has ended.
_OLD_TRITON = triton.__version__.startswith("3.4.")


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
    """See the reference. A block outside the cache reads as the last one, and a sequence ends where its table does."""
    out = prepare(
        q, key_cache, value_cache, block_table, query_start_loc, seq_lens, cache_dtype, sm_scale, k_scale, v_scale, out
    )
    (tokens, heads, size), requests = q.shape, len(seq_lens)
    blocks, block_size, kv_heads, _ = key_cache.shape
    if not tokens:
        return out
    decoding, group, operand = tokens <= requests, heads // kv_heads, _operand(q, key_cache)
    tuning = _decode_tuning(q, key_cache) if decoding else _PREFILL
    rows, lanes = max(tuning.rows, power_of_two(group)), max(power_of_two(size), 2 * _DOT)
    queries = 1 if decoding else rows // group
    # Wide heads and wide types take fewer positions at a time, to fit in shared memory.
    positions = max(tuning.positions * 256 // max(lanes * operand.primitive_bitwidth // 8, 256), _DOT)
    programs = count_tiles(tokens, requests, queries) * kv_heads
    longest = block_table.shape[1] * block_size
    splits = max(min(tuning.programs // programs, longest // (2 * positions), tuning.most_splits), 1)
    parts = q.new_empty(tokens, heads, splits, size, dtype=torch.float32) if splits > 1 else None
    weights = q.new_empty(tokens, heads, splits, dtype=torch.float32) if splits > 1 else None
    keys, values = key_cache, value_cache
    if key_cache.dtype in FP8:
        words = torch.uint16 if _pairs_up(key_cache) and _pairs_up(value_cache) else torch.uint8
        keys, values = key_cache.view(words), value_cache.view(words)
    # Whether the step that combines the parts can start early, and wait on the GPU.
    overlap = splits > 1 and capability(q) >= (9, 0) and not _OLD_TRITON
    launch(
        _attend,
        (programs, splits),
        q,
        keys,
        values,
        block_table,
        query_start_loc,
        seq_lens,
        requests,
        out,
        out.stride()[:2],
        parts,
        weights,
        tokens,
        blocks,
        longest,
        sm_scale * k_scale * math.log2(math.e),
        float(v_scale),
        q.stride()[:2],
        keys.stride()[:3],
        values.stride()[:3],
        block_table.stride(0),
        GROUP=group,
        BLOCK=block_size,
        QUERIES=queries,
        ROWS=rows,
        POSITIONS=positions,
        OPERAND=operand,
        AHEAD=tuning.ahead,
        OVERLAP=overlap,
        HEADS=heads,
        SIZE=size,
        LANES=lanes,
        SCAN=scan_width(requests),
        **codec(key_cache),
        num_warps=tuning.warps,
        num_stages=tuning.stages,
    )
    if parts is not None and weights is not None:
        combine(query_start_loc, seq_lens, out, parts, weights, overlap)
    return out


def _decode_tuning(q: Tensor, cache: Tensor) -> _Tuning:
    """A decode is small if it reads few KV heads, and one warp's registers can hold two tiles of such a head."""
    (tokens, heads, size), kv_heads = q.shape, cache.shape[2]
    fits = cache.dtype in FP8 and q.dtype != torch.float32 and size <= 128 and heads <= 16 * kv_heads
    return _SMALL_DECODE if fits and tokens * kv_heads <= 64 and not _OLD_TRITON else _DECODE


def _operand(q: Tensor, cache: Tensor) -> tl.dtype:
    """The type in which the matrix products take their operands."""
    if q.dtype == torch.float32 or (cache.dtype not in FP8 and cache.dtype != q.dtype):
        return tl.float32
    if cache.dtype != torch.bfloat16:
        return tl.float16
    # Neither older cards nor the interpreter can multiply bfloat16 matrices.
    return tl.bfloat16 if capability(q) >= (8, 0) else tl.float32


def _pairs_up(cache: Tensor) -> bool:
    """Whether a cache of bytes can be read as 16-bit words.

    The second product needs V transposed, and the GPU transposes words in bulk but bytes only one at a time.
    """
    return not any(number % 2 for number in (cache.shape[3], cache.storage_offset(), *cache.stride()[:3]))


@jit
def _attend(
    q: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    block_table: tl.tensor,
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    requests: tl.tensor,
    out: tl.tensor,
    out_strides: tl.tuple,
    parts: tl.tensor | None,
    weights: tl.tensor | None,
    tokens: tl.tensor,
    blocks: tl.tensor,
    longest: tl.tensor,
    score_scale: tl.tensor,
    v_scale: tl.tensor,
    q_strides: tl.tuple,
    key_strides: tl.tuple,
    value_strides: tl.tuple,
    table_stride: tl.tensor,
    GROUP: tl.constexpr,
    BLOCK: tl.constexpr,
    QUERIES: tl.constexpr,
    ROWS: tl.constexpr,
    POSITIONS: tl.constexpr,
    OPERAND: tl.constexpr,
    AHEAD: tl.constexpr,
    OVERLAP: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    LANES: tl.constexpr,
    SCAN: tl.constexpr,
    E5M2: tl.constexpr,
    NATIVE: tl.constexpr,
) -> None:
    """A program takes one KV head, and as rows all the query heads that share it, for up to QUERIES tokens."""
    PAIRS: tl.constexpr = values.dtype.element_ty == tl.uint16
    STEP: tl.constexpr = 2 if PAIRS else 1
    if OVERLAP:
        tl.extra.cuda.gdc_launch_dependents()
    # Later tiles see more positions, so they start first.
    tile = (tl.num_programs(0) - 1 - tl.program_id(0)) // (HEADS // GROUP)
    kv_head = (tl.program_id(0) % (HEADS // GROUP)).to(tl.int64)
    # The programs of a split sequence take its tiles of positions in turns, so the first is known before the length.
    low, stride, span = tl.program_id(1) * POSITIONS, tl.num_programs(1) * POSITIONS, tl.arange(0, POSITIONS)
    request, _, end, first = find_tile(query_start_loc, requests, tile, QUERIES, SCAN)
    table = block_table + request.to(tl.int64) * table_stride
    length = tl.load(seq_lens + request).to(tl.int32)
    if AHEAD:
        block = tl.load(table + (low + span) // BLOCK, mask=low + span < longest, other=0)
    # A program without work sees no positions. To return here would make every read below wait for the length.
    working = (first < end) & (length > 0)
    visible = tl.where(working, tl.minimum(length - tl.maximum(end - first - QUERIES, 0), longest), 0).to(tl.int32)

    row, lane, word = tl.arange(0, ROWS), tl.arange(0, LANES), tl.arange(0, LANES // STEP)
    token, head = (first + row // GROUP).to(tl.int64), kv_head * GROUP + row % GROUP
    real = only_if(working, (row < QUERIES * GROUP) & (token < end) & (token < tokens))
    place = q + (token * q_strides[0] + head * q_strides[1])[:, None] + lane[None, :]
    query = tl.load(place, mask=real[:, None] & (lane < SIZE)[None, :], other=0)
    last_seen = tl.minimum(length - end + first + row // GROUP, longest - 1)

    keys += kv_head * key_strides[2] + word[None, :]
    values += kv_head * value_strides[2] + word[None, :]
    caches, in_head = (keys, key_strides, values, value_strides, blocks), (word < SIZE // STEP)[None, :]
    if AHEAD:
        coming = (low + span).to(tl.uint32)
        next_k, next_v = _read(caches, block, coming % BLOCK, (coming < visible)[:, None] & in_head, "evict_first")
        block = tl.load(table + (coming + stride) // BLOCK, mask=coming + stride < longest, other=0)
    query, unit = _normalise(query, OPERAND)
    if PAIRS:
        query, odd_query = tl.split(query.reshape(ROWS, LANES // 2, 2))
    factor = unit * score_scale
    peak = tl.full([ROWS], -1e30, tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    even = tl.zeros([ROWS, LANES // STEP], tl.float32)
    odd = tl.zeros([ROWS, LANES // STEP], tl.float32)
    for base in range(low, visible, stride):
        position = base + span
        if AHEAD:
            k, v = next_k, next_v
            coming = (position + stride).to(tl.uint32)
            next_k, next_v = _read(caches, block, coming % BLOCK, (coming < visible)[:, None] & in_head, "evict_first")
            block = tl.load(table + (coming + stride) // BLOCK, mask=coming + stride < longest, other=0)
        else:
            # The last tile repeats the last position in place of a mask. What follows it in the cache may be NaN.
            stored = tl.minimum(position, visible - 1).to(tl.uint32)
            k, v = _read(caches, tl.load(table + stored // BLOCK), stored % BLOCK, in_head, "")
        scores = tl.dot(query, _widen(k.T, 0, OPERAND, E5M2, NATIVE), input_precision="ieee")
        if PAIRS:
            scores = tl.dot(odd_query, _widen(k.T, 1, OPERAND, E5M2, NATIVE), scores, input_precision="ieee")
        scores = tl.where(position[None, :] <= last_seen[:, None], scores * factor[:, None], -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        fade = tl.exp2(peak - new_peak)
        p = tl.exp2(scores - new_peak[:, None]).to(OPERAND)
        total = total * fade + tl.sum(p.to(tl.float32), axis=1)
        peak = new_peak
        even = tl.dot(p, _widen(v, 0, OPERAND, E5M2, NATIVE), even * fade[:, None], input_precision="ieee")
        if PAIRS:
            odd = tl.dot(p, _widen(v, 1, OPERAND, E5M2, NATIVE), odd * fade[:, None], input_precision="ieee")

    # The largest term of a softmax is 1, so only a row that saw no position has a smaller total.
    result = (tl.interleave(even, odd) if PAIRS else even) * (v_scale / tl.maximum(total, 1.0))[:, None]
    written = real[:, None] & (lane < SIZE)[None, :]
    if parts is None:
        tl.store(out + (token * out_strides[0] + head * out_strides[1])[:, None] + lane[None, :], result, mask=written)
    else:
        part = (token * HEADS + head) * tl.num_programs(1) + tl.program_id(1)
        tl.store(parts + part[:, None] * SIZE + lane[None, :], result, mask=written)
        tl.store(weights + part, peak + tl.log2(tl.maximum(total, 1.0)), mask=real)


@jit
def _read(
    caches: tl.tuple, block: tl.tensor, offset: tl.tensor, wanted: tl.tensor, EVICTION: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """One head's rows of K and of V, with zeros in place of what is not wanted."""
    keys, key_strides, values, value_strides, blocks = caches
    block, offset = tl.minimum(block.to(tl.uint32), blocks - 1).to(tl.int64)[:, None], offset.to(tl.int64)[:, None]
    k = tl.load(keys + (block * key_strides[0] + offset * key_strides[1]), wanted, 0, eviction_policy=EVICTION)
    v = tl.load(values + (block * value_strides[0] + offset * value_strides[1]), wanted, 0, eviction_policy=EVICTION)
    return k, v


@jit
def _normalise(query: tl.tensor, OPERAND: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Divides each row by a power of two that brings it into the range of float16, and returns that power too."""
    wide = query.to(tl.float32)
    exponent = tl.max(tl.abs(wide), axis=1).to(tl.int32, bitcast=True) >> 23
    exponent = tl.maximum(exponent - 14, 1)
    unit = (exponent << 23).to(tl.float32, bitcast=True)
    inverse = ((254 - exponent) << 23).to(tl.float32, bitcast=True)
    return (wide * inverse[:, None]).to(OPERAND), unit


@jit
def _widen(
    stored: tl.tensor, BYTE: tl.constexpr, OPERAND: tl.constexpr, E5M2: tl.constexpr, NATIVE: tl.constexpr
) -> tl.tensor:
    if stored.dtype == tl.uint16:
        stored = pair_to_half(stored, BYTE, E5M2, NATIVE)
    elif stored.dtype == tl.uint8:
        stored = to_half(stored, E5M2, NATIVE)
    return stored.to(OPERAND)
