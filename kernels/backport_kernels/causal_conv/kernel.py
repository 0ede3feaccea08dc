"""The causal convolution in Triton."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.causal_conv.inputs import prepare
from backport_kernels.launch import ceil_div, count_tiles, find_tile, jit, launch, only_if, power_of_two, scan_width

# Tokens, channels and warps of a program.
_PREFILL = (16, 256, 4)
_UPDATE = (1, 256, 4)


def prefill(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor | None,
    *,
    padding: int,
    silu: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """See the reference. A slot outside the pool counts as padding."""
    out = prepare(x, weight, bias, states, query_start_loc, state_indices, has_initial_state, padding, out)
    _run(x, weight, bias, states, query_start_loc, state_indices, has_initial_state, padding, silu, out)
    return out


def update(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    state_indices: Tensor,
    *,
    padding: int,
    silu: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """See the reference. A slot outside the pool counts as padding."""
    out = prepare(x, weight, bias, states, None, state_indices, None, padding, out)
    _run(x, weight, bias, states, None, state_indices, None, padding, silu, out)
    return out


def _run(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    query_start_loc: Tensor | None,
    state_indices: Tensor,
    has_initial_state: Tensor | None,
    padding: int,
    silu: bool,
    out: Tensor,
) -> None:
    (tokens, channels), history, requests = x.shape, states.shape[2], len(state_indices)
    tile, lanes, warps = _UPDATE if query_start_loc is None else _PREFILL
    if query_start_loc is not None:
        # A request's first tile replaces its state, so no other tile may reach back that far.
        tile = max(tile, history)
    lanes = min(lanes, power_of_two(channels))
    launch(
        _convolve,
        (count_tiles(tokens, requests, tile) * ceil_div(channels, lanes),),
        x,
        weight,
        bias,
        states,
        query_start_loc,
        state_indices,
        has_initial_state,
        out,
        requests,
        tokens,
        len(states),
        x.stride(0),
        out.stride(0),
        state_indices.stride(0),
        *states.stride(),
        *weight.stride(),
        CHANNELS=channels,
        HISTORY=history,
        PADDING=int(padding),
        SILU=silu,
        TILE=tile,
        LANES=lanes,
        SCAN=1 if query_start_loc is None else scan_width(requests),
        num_warps=warps,
    )


@jit
def _convolve(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor | None,
    states: tl.tensor,
    query_start_loc: tl.tensor | None,
    state_indices: tl.tensor,
    has_initial_state: tl.tensor | None,
    out: tl.tensor,
    requests: tl.tensor,
    tokens: tl.tensor,
    slots: tl.tensor,
    x_stride: tl.tensor,
    out_stride: tl.tensor,
    index_stride: tl.tensor,
    slot_stride: tl.tensor,
    state_channel_stride: tl.tensor,
    state_column_stride: tl.tensor,
    weight_channel_stride: tl.tensor,
    weight_tap_stride: tl.tensor,
    CHANNELS: tl.constexpr,
    HISTORY: tl.constexpr,
    PADDING: tl.constexpr,
    SILU: tl.constexpr,
    TILE: tl.constexpr,
    LANES: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    strips = (CHANNELS + LANES - 1) // LANES
    tile = tl.program_id(0) // strips
    channel = tl.program_id(0) % strips * LANES + tl.arange(0, LANES)
    inside = channel < CHANNELS
    if query_start_loc is None:
        request, start, end, first = tile, tile, tile + 1, tile
    else:
        request, start, end, first = find_tile(query_start_loc, requests, tile, TILE, SCAN)
        end = tl.minimum(end, tokens)
    slot = tl.load(state_indices + request.to(tl.int64) * index_stride).to(tl.int64)
    live = only_if((slot > PADDING) & (slot < slots) & (first < end), inside)
    remembered = live
    if has_initial_state is not None:
        remembered = only_if(tl.load(has_initial_state + request) != 0, live)
    state = states + slot * slot_stride + channel.to(tl.int64) * state_channel_stride
    row = x + first.to(tl.int64) * x_stride + channel

    # Every load comes before the first store, which lets them all be in flight together.
    taps = ()  # type: tuple[tl.tensor, ...]
    for tap in tl.static_range(HISTORY + 1):
        place = weight + channel * weight_channel_stride + tap * weight_tap_stride
        taps += (tl.load(place, mask=inside, other=0).to(tl.float32),)
    offset = tl.zeros([LANES], tl.float32)
    if bias is not None:
        offset = tl.load(bias + channel, mask=inside, other=0).to(tl.float32)
    columns = _history(row, x_stride, state, state_column_stride, first - start, live, remembered, HISTORY)
    for step in tl.static_range(TILE):
        columns += (tl.load(row + step * x_stride, mask=only_if(first + step < end, inside), other=0),)

    if first == start:
        if query_start_loc is None:
            kept = columns[1:]
        else:
            last = row + (end - start).to(tl.int64) * x_stride
            kept = _history(last, x_stride, state, state_column_stride, end - start, live, remembered, HISTORY)
        # The state shifts in place, and the thread that writes a value need not be the one that read it.
        tl.debug_barrier()
        for column in tl.static_range(HISTORY):
            tl.store(state + column * state_column_stride, kept[column].to(tl.float32), mask=live)

    target = out + first.to(tl.int64) * out_stride + channel
    for step in tl.static_range(TILE):
        y = offset
        for tap in tl.static_range(HISTORY + 1):
            y += taps[tap] * columns[step + tap].to(tl.float32)
        if SILU:
            y = y * tl.sigmoid(y)
        tl.store(target + step * out_stride, y, mask=only_if(first + step < end, live))


@jit
def _history(
    row: tl.tensor,
    x_stride: tl.tensor,
    state: tl.tensor,
    column_stride: tl.tensor,
    seen: tl.tensor,
    live: tl.tensor,
    remembered: tl.tensor,
    HISTORY: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """The HISTORY values before `row`, of which `seen` are tokens of this step and the rest are in the state."""
    values = ()  # type: tuple[tl.tensor, ...]
    for column in tl.static_range(HISTORY):
        in_state = seen + column < HISTORY
        old = tl.load(state + (seen + column) * column_stride, mask=only_if(in_state, remembered), other=0)
        new = tl.load(row + (column - HISTORY) * x_stride, mask=only_if(seen + column >= HISTORY, live), other=0)
        values += (tl.where(in_state, old.to(tl.float32), new.to(tl.float32)),)
    return values
