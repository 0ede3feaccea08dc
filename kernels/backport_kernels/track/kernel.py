"""The track-buffer operations in Triton."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.launch import ceil_div, floor_div, jit, launch, only_if, power_of_two
from backport_kernels.track.inputs import Rows, check_load, check_restore, check_scatter, check_windows

_ROWS = 128
# The channels that a copying program takes, and its warps.
_COPY = (2048, 4)


def load_batch(static: Rows, live: Rows, *, zero_track_rows: bool = True) -> None:
    """See the reference. All nine fields are written by one launch."""
    check_load(static, live)
    capacity, count = len(static.seq_lens), len(live.seq_lens)
    launch(_load, (ceil_div(capacity, _ROWS),), static.seq_lens, static, live, capacity, count, zero_track_rows, _ROWS)


def window_positions(rows: Rows, chunk: int, history: int) -> Tensor:
    """See the reference."""
    check_windows(rows, chunk, history)
    count = len(rows.seq_lens)
    positions = rows.seq_lens.new_empty(count, history)
    launch(_windows, (ceil_div(count, _ROWS),), positions, rows, count, chunk, history, _ROWS)
    return positions


def scatter(pool: Tensor, x: Tensor, positions: Tensor, mask: Tensor, indices: Tensor) -> None:
    """See the reference. A slot outside the pool, or a position outside x, is skipped."""
    check_scatter(pool, x, positions, mask, indices)
    slots, history, channels = pool.shape
    lanes, warps = min(_COPY[0], power_of_two(channels)), _COPY[1]
    launch(
        _scatter,
        (len(positions), history, ceil_div(channels, lanes)),
        pool,
        x,
        positions,
        mask,
        indices,
        slots,
        len(x),
        channels,
        *pool.stride()[:2],
        x.stride(0),
        *positions.stride(),
        LANES=lanes,
        num_warps=warps,
    )


def restore(pool: Tensor, checkpoints: Tensor, slots: Tensor) -> None:
    """See the reference. A pair with either end outside the pool is skipped."""
    check_restore(pool, checkpoints, slots)
    size, history, channels = pool.shape
    lanes, warps = min(_COPY[0], power_of_two(channels)), _COPY[1]
    grid = (len(slots), history, ceil_div(channels, lanes))
    launch(_restore, grid, pool, checkpoints, slots, size, channels, *pool.stride()[:2], LANES=lanes, num_warps=warps)


@jit
def _load(
    seq_lens: tl.tensor,
    static: tl.tuple,
    live: tl.tuple,
    capacity: tl.tensor,
    count: tl.tensor,
    ZERO_TRACK_ROWS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    real, inside = row < count, row < capacity
    tokens = tl.load(live.extend_start_loc + count - 1) + tl.load(live.extend_seq_lens + count - 1)
    tracked = inside if ZERO_TRACK_ROWS else real
    _fill(seq_lens, live.seq_lens, row, real, inside, 0)
    _fill(static.orig_seq_lens, live.orig_seq_lens, row, real, inside, 0)
    _fill(static.extend_seq_lens, live.extend_seq_lens, row, real, inside, 0)
    _fill(static.extend_prefix_lens, live.extend_prefix_lens, row, real, inside, 0)
    _fill(static.req_pool_indices, live.req_pool_indices, row, real, inside, 0)
    _fill(static.extend_start_loc, live.extend_start_loc, row, real, inside, tokens)
    _fill(static.track_mask, live.track_mask, row, real, tracked, 0)
    _fill(static.track_indices, live.track_indices, row, real, tracked, 0)
    _fill(static.track_seqlens, live.track_seqlens, row, real, real, 0)


@jit
def _fill(
    target: tl.tensor, source: tl.tensor, row: tl.tensor, real: tl.tensor, written: tl.tensor, tail: tl.tensor
) -> None:
    tl.store(target + row, tl.load(source + row, mask=real, other=tail), mask=written)


@jit
def _windows(
    positions: tl.tensor, rows: tl.tuple, count: tl.tensor, chunk: tl.tensor, HISTORY: tl.constexpr, ROWS: tl.constexpr
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    inside = row < count
    last_token = tl.load(rows.extend_start_loc + count - 1) + tl.load(rows.extend_seq_lens + count - 1) - 1
    tracked = tl.load(rows.track_seqlens + row, mask=inside, other=0)
    tracked -= tl.load(rows.extend_prefix_lens + row, mask=inside, other=0)
    boundary = tl.load(rows.extend_start_loc + row, mask=inside, other=0) + floor_div(tracked, chunk) * chunk
    filled = tl.load(rows.extend_seq_lens + row, mask=inside, other=0) > 0
    for column in tl.static_range(HISTORY):
        position = tl.maximum(tl.minimum(boundary + (column - HISTORY), last_token), 0)
        tl.store(positions + row * HISTORY + column, tl.where(filled, position, 0), mask=inside)


@jit
def _scatter(
    pool: tl.tensor,
    x: tl.tensor,
    positions: tl.tensor,
    mask: tl.tensor,
    indices: tl.tensor,
    slots: tl.tensor,
    tokens: tl.tensor,
    channels: tl.tensor,
    slot_stride: tl.tensor,
    column_stride: tl.tensor,
    x_stride: tl.tensor,
    position_row_stride: tl.tensor,
    position_column_stride: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    row, column = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)
    # Masking in place of an early exit keeps these three loads from waiting for each other.
    tracked = tl.load(mask + row) != 0
    slot = tl.load(indices + row).to(tl.int64)
    token = tl.load(positions + row * position_row_stride + column * position_column_stride).to(tl.int64)
    wanted = only_if(tracked & (slot >= 0) & (slot < slots) & (token >= 0) & (token < tokens), channel < channels)
    values = tl.load(x + token * x_stride + channel, mask=wanted)
    tl.store(pool + slot * slot_stride + column * column_stride + channel, values, mask=wanted)


@jit
def _restore(
    pool: tl.tensor,
    checkpoints: tl.tensor,
    slots: tl.tensor,
    size: tl.tensor,
    channels: tl.tensor,
    slot_stride: tl.tensor,
    column_stride: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    source = tl.load(checkpoints + tl.program_id(0)).to(tl.int64)
    target = tl.load(slots + tl.program_id(0)).to(tl.int64)
    channel = tl.program_id(2) * LANES + tl.arange(0, LANES)
    wanted = only_if((source >= 0) & (source < size) & (target >= 0) & (target < size), channel < channels)
    column = pool + tl.program_id(1).to(tl.int64) * column_stride + channel
    tl.store(column + target * slot_stride, tl.load(column + source * slot_stride, mask=wanted), mask=wanted)
