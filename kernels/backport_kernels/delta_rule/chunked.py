"""The gated delta rule for long prompts, in Triton: a chunk of tokens at a time, as matrix products.

Within a chunk, each token's write to the state depends on the earlier writes through one triangular system. Solving it
gives all the writes at once. The products round their operands to the inputs' type, so unlike `kernel` this is no
oracle for inputs of 16 bits.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from backport_kernels.delta_rule.inputs import NORM_EPSILON, SOFTPLUS_THRESHOLD, Gates, prepare
from backport_kernels.launch import (
    capability,
    ceil_div,
    count_tiles,
    find_tile,
    jit,
    launch,
    only_if,
    power_of_two,
    scan_width,
)


class _Tuning(NamedTuple):
    chunk: int
    solving_warps: int
    # Of the state, in one program.
    rows: int
    warps: int
    stages: int


_TUNING = _Tuning(chunk=32, solving_warps=2, rows=64, warps=4, stages=3)
# Products in float32 run without the matrix units, and need far more registers.
_FLOAT32_TUNING = _Tuning(chunk=16, solving_warps=4, rows=32, warps=4, stages=1)
# The smallest side of a matrix product.
_DOT = 16
_EPSILON = tl.constexpr(NORM_EPSILON)
_THRESHOLD = tl.constexpr(SOFTPLUS_THRESHOLD)


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    gates: Gates,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor | None = None,
    *,
    padding: int,
    out: Tensor | None = None,
) -> Tensor:
    """See the reference. A slot outside the pool counts as padding."""
    out = prepare(q, k, v, gates, states, query_start_loc, state_indices, has_initial_state, padding, out)
    slots, value_heads, value_size, key_size = states.shape
    # Neither older cards nor the interpreter can multiply bfloat16 matrices.
    operand = torch.float32 if q.dtype == torch.bfloat16 and capability(q) < (8, 0) else q.dtype
    tuning = _FLOAT32_TUNING if operand == torch.float32 else _TUNING
    requests, chunk = len(state_indices), tuning.chunk
    tiles, rows = count_tiles(len(q), requests, chunk), min(tuning.rows, max(power_of_two(value_size), _DOT))
    matrices = q.new_empty(tiles, value_heads, 2, chunk, chunk, dtype=operand)
    factors = q.new_empty(tiles, value_heads, 4, chunk, dtype=torch.float32)
    shared = (q, k, query_start_loc, matrices, factors, len(q), q.stride()[:2], k.stride()[:2])
    shape = {"HEADS": value_heads, "GROUP": value_heads // q.shape[1], "KEY": key_size}
    shape |= {"LANES": max(power_of_two(key_size), _DOT), "CHUNK": chunk}
    launch(
        _solve,
        (tiles * value_heads,),
        *shared,
        *gates,
        gates.a.stride(0),
        gates.b.stride(0),
        requests,
        **shape,
        SCALE=key_size**-0.5,
        LEVELS=chunk.bit_length() - 1,
        SCAN=scan_width(requests),
        num_warps=tuning.solving_warps,
    )
    launch(
        _carry,
        (requests * value_heads * ceil_div(value_size, rows),),
        *shared,
        v,
        states,
        state_indices,
        has_initial_state,
        out,
        slots,
        v.stride()[:2],
        out.stride()[:2],
        states.stride()[:3],
        state_indices.stride(0),
        **shape,
        VALUE=value_size,
        PADDING=int(padding),
        ROWS=rows,
        num_warps=tuning.warps,
        num_stages=tuning.stages,
    )
    return out


@jit
def _solve(
    q: tl.tensor,
    k: tl.tensor,
    query_start_loc: tl.tensor,
    matrices: tl.tensor,
    factors: tl.tensor,
    tokens: tl.tensor,
    q_strides: tl.tuple,
    k_strides: tl.tuple,
    a: tl.tensor,
    b: tl.tensor,
    a_log: tl.tensor,
    dt_bias: tl.tensor,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    requests: tl.tensor,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    KEY: tl.constexpr,
    LANES: tl.constexpr,
    CHUNK: tl.constexpr,
    SCALE: tl.constexpr,
    LEVELS: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    """All that does not depend on the state, for one chunk of one head.

    The matrices turn the tokens' errors into their writes, and the writes into their share of the outputs. The factors
    are each token's for reading the state by its key and by its query, for writing it, and the chunk's whole decay.
    """
    OPERAND: tl.constexpr = matrices.dtype.element_ty
    head = (tl.program_id(0) % HEADS).to(tl.int64)
    _, _, end, first = find_tile(query_start_loc, requests, tl.program_id(0) // HEADS, CHUNK, SCAN)
    left, first = tl.minimum(end, tokens) - first, first.to(tl.int64)
    if left <= 0:
        return

    step = tl.arange(0, CHUNK)
    earlier, later, real = step[:, None], step[None, :], step < left
    query = _chunk_of(q, q_strides, first, head // GROUP, left, KEY, LANES, CHUNK).to(OPERAND)
    key = _chunk_of(k, k_strides, first, head // GROUP, left, KEY, LANES, CHUNK).to(OPERAND)
    gate = tl.load(a + (first + step) * a_stride + head, mask=real, other=0).to(tl.float32)
    gate += tl.load(dt_bias + head).to(tl.float32)
    beta = tl.sigmoid(tl.load(b + (first + step) * b_stride + head, mask=real, other=0).to(tl.float32))
    softplus = tl.where(gate > _THRESHOLD, gate, tl.log(1 + tl.exp(tl.minimum(gate, _THRESHOLD))))
    faded = tl.cumsum(tl.where(real, -tl.exp(tl.load(a_log + head).to(tl.float32)) * softplus, 0), axis=0)
    total, query_scale, key_scale = tl.min(faded), _inverse_norm(query) * SCALE, _inverse_norm(key)

    factors += tl.program_id(0).to(tl.int64) * 4 * CHUNK + step
    tl.store(factors, tl.exp(faded) * key_scale)
    tl.store(factors + CHUNK, tl.exp(faded) * query_scale)
    tl.store(factors + 2 * CHUNK, tl.where(real, tl.exp(total - faded) * key_scale, 0))
    tl.store(factors + 3 * CHUNK, tl.exp(total), mask=step == 0)
    # What is left of the earlier token's write when the later token comes.
    decay = tl.where(earlier <= later, tl.exp(faded[None, :] - faded[:, None]), 0) * key_scale[:, None]
    matrices += tl.program_id(0).to(tl.int64) * 2 * CHUNK * CHUNK + earlier * CHUNK + later
    tl.store(matrices + CHUNK * CHUNK, _dot(key, query.T, None) * decay * query_scale[None, :])
    overlaps = _dot(key, key.T, None) * decay * (beta * key_scale)[None, :]
    tl.store(matrices, _invert(overlaps, earlier, later, LEVELS, OPERAND) * beta[:, None])


@jit
def _carry(
    q: tl.tensor,
    k: tl.tensor,
    query_start_loc: tl.tensor,
    matrices: tl.tensor,
    factors: tl.tensor,
    tokens: tl.tensor,
    q_strides: tl.tuple,
    k_strides: tl.tuple,
    v: tl.tensor,
    states: tl.tensor,
    state_indices: tl.tensor,
    has_initial_state: tl.tensor | None,
    out: tl.tensor,
    slots: tl.tensor,
    v_strides: tl.tuple,
    out_strides: tl.tuple,
    state_strides: tl.tuple,
    index_stride: tl.tensor,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    KEY: tl.constexpr,
    LANES: tl.constexpr,
    CHUNK: tl.constexpr,
    VALUE: tl.constexpr,
    PADDING: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Takes some rows of one head's state through the chunks. With tokens as columns, it stays in registers."""
    OPERAND: tl.constexpr = matrices.dtype.element_ty
    strips = (VALUE + ROWS - 1) // ROWS
    row = tl.program_id(0) % strips * ROWS + tl.arange(0, ROWS)[:, None]
    lane, step = tl.arange(0, LANES)[None, :], tl.arange(0, CHUNK)[None, :]
    head = (tl.program_id(0) // strips % HEADS).to(tl.int64)
    request = (tl.program_id(0) // strips // HEADS).to(tl.int64)
    start = tl.maximum(tl.load(query_start_loc + request).to(tl.int64), 0)
    count = (tl.minimum(tl.load(query_start_loc + request + 1).to(tl.int64), tokens) - start).to(tl.int32)
    slot = tl.load(state_indices + request * index_stride).to(tl.int64)
    if (slot <= PADDING) | (slot >= slots) | (count <= 0):
        return

    inside = (row < VALUE) & (lane < KEY)
    remembered = inside
    if has_initial_state is not None:
        remembered = only_if(tl.load(has_initial_state + request) != 0, inside)
    states += slot * state_strides[0] + head * state_strides[1]
    state = tl.load(states + (row * state_strides[2] + lane), mask=remembered, other=0).to(tl.float32)
    cell = tl.arange(0, CHUNK)[:, None] * CHUNK + step
    for done in range(0, count, CHUNK):
        first, left = start + done, count - done
        solved = (first + request * (CHUNK - 1)) // CHUNK * HEADS + head
        matrix, factor = matrices + solved * 2 * CHUNK * CHUNK, factors + solved * 4 * CHUNK
        query = _chunk_of(q, q_strides, first, head // GROUP, left, KEY, LANES, CHUNK).to(OPERAND)
        key = _chunk_of(k, k_strides, first, head // GROUP, left, KEY, LANES, CHUNK).to(OPERAND)
        real = (step < left) & (row < VALUE)
        value = tl.load(v + first * v_strides[0] + head * v_strides[1] + (step * v_strides[0] + row), real, 0)
        before = state.to(OPERAND)
        errors = value.to(tl.float32) - tl.load(factor + step) * _dot(before, key.T, None)
        writes = _dot(errors.to(OPERAND), tl.load(matrix + cell), None)
        written = writes * tl.load(factor + 2 * CHUNK + step)
        if tl.float16 == OPERAND:
            # A key of zeros has a large factor, and infinity times zero would spoil the state.
            written = tl.clamp(written, -65504.0, 65504.0)
        written, writes = written.to(OPERAND), writes.to(OPERAND)
        result = tl.load(factor + CHUNK + step) * _dot(before, query.T, None)
        result = _dot(writes, tl.load(matrix + CHUNK * CHUNK + cell), result)
        tl.store(out + first * out_strides[0] + head * out_strides[1] + (step * out_strides[0] + row), result, real)
        state = _dot(written, key, state * tl.load(factor + 3 * CHUNK))
    tl.store(states + (row * state_strides[2] + lane), state, mask=inside)


@jit
def _chunk_of(
    rows: tl.tensor,
    strides: tl.tuple,
    first: tl.tensor,
    head: tl.tensor,
    left: tl.tensor,
    KEY: tl.constexpr,
    LANES: tl.constexpr,
    CHUNK: tl.constexpr,
) -> tl.tensor:
    step, lane = tl.arange(0, CHUNK)[:, None], tl.arange(0, LANES)[None, :]
    place = rows + first * strides[0] + head * strides[1] + (step * strides[0] + lane)
    return tl.load(place, mask=(step < left) & (lane < KEY), other=0)


@jit
def _dot(left: tl.tensor, right: tl.tensor, addend: tl.tensor | None) -> tl.tensor:
    return tl.dot(left, right, addend, input_precision="ieee")


@jit
def _inverse_norm(rows: tl.tensor) -> tl.tensor:
    rows = rows.to(tl.float32)
    return tl.rsqrt(tl.sum(rows * rows, axis=1) + _EPSILON)


@jit
def _invert(
    matrix: tl.tensor, row: tl.tensor, column: tl.tensor, LEVELS: tl.constexpr, OPERAND: tl.constexpr
) -> tl.tensor:
    """The inverse of one plus the part of the matrix above its diagonal, from diagonal blocks that double in size.

    A power series would take as few products, and loses all precision when the keys are alike. No entry here exceeds
    1 by much, so float16 serves for bfloat16 too.
    """
    FINE: tl.constexpr = tl.float32 if tl.float32 == OPERAND else tl.float16
    above = tl.where(row < column, -matrix, 0).to(FINE)
    inverse = tl.where(row == column, 1, tl.where((row ^ column) == 1, above, 0)).to(FINE)
    for level in tl.static_range(1, LEVELS):
        corners = tl.where((row ^ column) >> level == 1, above, 0).to(FINE)
        inverse = _dot(_dot(inverse, corners, None).to(FINE), inverse, inverse.to(tl.float32)).to(FINE)
    return inverse.to(tl.float32)
