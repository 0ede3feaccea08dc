"""The gated delta rule in Triton."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.delta_rule.inputs import NORM_EPSILON, SOFTPLUS_THRESHOLD, Gates, prepare
from backport_kernels.launch import ceil_div, jit, launch, only_if, power_of_two

# The rows of the state that a program keeps in registers, the keys that are summed across threads at a time, its
# warps, and the stages of its loads.
_DECODE = (8, 128, 1, 1)
_PREFILL = (32, 16, 1, 3)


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
    rows, lanes, warps, stages = _DECODE if len(q) <= len(state_indices) else _PREFILL
    rows = min(rows, power_of_two(value_size))
    lanes = min(lanes, power_of_two(key_size))
    launch(
        _recur,
        (len(state_indices) * value_heads * ceil_div(value_size, rows),),
        q,
        k,
        v,
        *gates,
        states,
        query_start_loc,
        state_indices,
        has_initial_state,
        out,
        len(q),
        slots,
        q.stride()[:2],
        k.stride()[:2],
        v.stride()[:2],
        out.stride()[:2],
        states.stride()[:3],
        gates.a.stride(0),
        gates.b.stride(0),
        state_indices.stride(0),
        HEADS=value_heads,
        GROUP=value_heads // q.shape[1],
        KEY=key_size,
        VALUE=value_size,
        PADDING=int(padding),
        SCALE=key_size**-0.5,
        EPSILON=NORM_EPSILON,
        THRESHOLD=SOFTPLUS_THRESHOLD,
        ROWS=rows,
        RUNS=power_of_two(key_size) // lanes,
        LANES=lanes,
        STAGES=stages,
        num_warps=warps,
    )
    return out


@jit
def _recur(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    a_log: tl.tensor,
    dt_bias: tl.tensor,
    states: tl.tensor,
    query_start_loc: tl.tensor,
    state_indices: tl.tensor,
    has_initial_state: tl.tensor | None,
    out: tl.tensor,
    tokens: tl.tensor,
    slots: tl.tensor,
    q_strides: tl.tuple,
    k_strides: tl.tuple,
    v_strides: tl.tuple,
    out_strides: tl.tuple,
    state_strides: tl.tuple,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    index_stride: tl.tensor,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    KEY: tl.constexpr,
    VALUE: tl.constexpr,
    PADDING: tl.constexpr,
    SCALE: tl.constexpr,
    EPSILON: tl.constexpr,
    THRESHOLD: tl.constexpr,
    ROWS: tl.constexpr,
    RUNS: tl.constexpr,
    LANES: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    strips = (VALUE + ROWS - 1) // ROWS
    row = tl.program_id(0) % strips * ROWS + tl.arange(0, ROWS)
    lane = tl.arange(0, RUNS)[None, :, None] * LANES + tl.arange(0, LANES)[None, None, :]
    head = (tl.program_id(0) // strips % HEADS).to(tl.int64)
    request = (tl.program_id(0) // strips // HEADS).to(tl.int64)
    start = tl.maximum(tl.load(query_start_loc + request).to(tl.int64), 0)
    end = tl.minimum(tl.load(query_start_loc + request + 1).to(tl.int64), tokens)
    slot = tl.load(state_indices + request * index_stride).to(tl.int64)
    rate = -tl.exp(tl.load(a_log + head).to(tl.float32))
    shift = tl.load(dt_bias + head).to(tl.float32)
    if (slot <= PADDING) | (slot >= slots) | (start >= end):
        return

    inside = (row < VALUE)[:, None, None] & (lane < KEY)
    remembered = inside
    if has_initial_state is not None:
        remembered = only_if(tl.load(has_initial_state + request) != 0, inside)
    place = states + slot * state_strides[0] + head * state_strides[1] + row[:, None, None] * state_strides[2] + lane
    state = tl.load(place, mask=remembered, other=0).to(tl.float32)
    q += head // GROUP * q_strides[1]
    k += head // GROUP * k_strides[1]
    v += head * v_strides[1]
    out += head * out_strides[1]
    for token in tl.range(start, end, num_stages=STAGES):
        query = tl.load(q + token * q_strides[0] + lane, mask=lane < KEY, other=0).to(tl.float32)
        key = tl.load(k + token * k_strides[0] + lane, mask=lane < KEY, other=0).to(tl.float32)
        value = tl.load(v + token * v_strides[0] + row, mask=row < VALUE, other=0).to(tl.float32)
        step = tl.load(a + token * a_stride + head).to(tl.float32) + shift
        beta = tl.sigmoid(tl.load(b + token * b_stride + head).to(tl.float32))
        query_scale = tl.rsqrt(_inner(query, query) + EPSILON) * SCALE
        key_scale = tl.rsqrt(_inner(key, key) + EPSILON)
        softplus = tl.where(step > THRESHOLD, step, tl.log(1 + tl.exp(tl.minimum(step, THRESHOLD))))
        state *= tl.exp(rate * softplus)
        change = beta * key_scale * (value - key_scale * _inner(state, key))
        state += change[:, None, None] * key
        tl.store(out + token * out_strides[0] + row, query_scale * _inner(state, query), mask=row < VALUE)
    tl.store(place, state, mask=inside)


@jit
def _inner(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    return tl.sum(tl.sum(left * right, axis=1), axis=1)
