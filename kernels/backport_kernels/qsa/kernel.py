"""The QSA metadata builder in Triton."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.launch import ceil_div, floor_div, jit, launch, scan_width
from backport_kernels.qsa.inputs import Layout, Metadata, prepare


def build_metadata(
    query_start_loc: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    slot_mapping: Tensor,
    num_tokens: int,
    layout: Layout,
    *,
    work_capacity: int = 0,
    out: Metadata | None = None,
) -> Metadata:
    """See the reference. One launch, in which token tiles and work tiles are separate programs."""
    result = prepare(query_start_loc, seq_lens, block_table, slot_mapping, num_tokens, work_capacity, out)
    scan = scan_width(len(seq_lens))
    tile, warps = _tuning(scan)
    launch(
        _build,
        (ceil_div(num_tokens, tile) + ceil_div(work_capacity, tile),),
        query_start_loc,
        seq_lens,
        block_table,
        slot_mapping,
        *result,
        len(seq_lens),
        num_tokens,
        work_capacity,
        block_table.shape[1],
        *block_table.stride(),
        RULE=layout.rule,
        BLOCK=layout.circular_buffer_size or layout.storage_block_size,
        RATIO=layout.compress_ratio,
        FIRST_BLOCK=layout.first_circular_block if layout.rule == "circular" else 0,
        MASKED=layout.rule == "compressed" and not layout.ignore_common_slot_mask,
        TILE=tile,
        SCAN=scan,
        num_warps=warps,
    )
    return result


def _tuning(scan: int) -> tuple[int, int]:
    """Tokens and warps of a program."""
    return 32, 4


@jit
def _build(
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    block_table: tl.tensor,
    common_slots: tl.tensor,
    token_to_req: tl.tensor,
    logical_positions: tl.tensor,
    visible_blocks: tl.tensor,
    slots: tl.tensor,
    work: tl.tensor,
    requests: tl.tensor,
    tokens: tl.tensor,
    work_capacity: tl.tensor,
    columns: tl.tensor,
    table_row_stride: tl.tensor,
    table_column_stride: tl.tensor,
    RULE: tl.constexpr,
    BLOCK: tl.constexpr,
    RATIO: tl.constexpr,
    FIRST_BLOCK: tl.constexpr,
    MASKED: tl.constexpr,
    TILE: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    token_tiles = (tokens + TILE - 1) // TILE
    if tl.program_id(0) >= token_tiles:
        items = (tl.program_id(0) - token_tiles) * TILE + tl.arange(0, TILE)
        _list_work(query_start_loc, seq_lens, work, items, requests, work_capacity, RATIO, SCAN)
        return

    token = tl.program_id(0) * TILE + tl.arange(0, TILE)
    # Padding requests can run past the tokens, and the common slots end with the tokens: this mask is the clamp.
    real = token < tokens
    if MASKED or RULE == "plain":
        common = tl.load(common_slots + token, mask=real, other=-1)
    request = tl.zeros([TILE], tl.int32)
    for base in range(1, requests, SCAN):
        rows = base + tl.arange(0, SCAN)
        starts = tl.load(query_start_loc + rows, mask=rows < requests, other=tokens)
        request += tl.sum((starts[None, :] <= token[:, None]).to(tl.int32), axis=1)
    end = tl.load(query_start_loc + request + 1, mask=real, other=0)
    length = tl.load(seq_lens + request, mask=real, other=0)
    mapped = token < end
    position = tl.where(mapped, length - (end - token), -1)

    if RULE == "plain":
        slot = common
    else:
        if RULE == "circular":
            entry = position
            column = tl.zeros_like(position)
            valid = end - token <= BLOCK
        else:
            entry = position // RATIO
            column = entry // BLOCK
            valid = (position + 1) % RATIO == 0
        valid = valid & (position >= 0) & (column < columns)
        cell = request.to(tl.int64) * table_row_stride + column.to(tl.int64) * table_column_stride
        block = tl.load(block_table + cell, mask=valid, other=-1).to(tl.int64)
        valid = block >= FIRST_BLOCK
        if MASKED:
            valid = valid & (common >= 0)
        slot = tl.where(valid, block * BLOCK + entry % BLOCK, -1)
    tl.store(token_to_req + token, tl.where(mapped, request, 0), mask=real)
    tl.store(logical_positions + token, position, mask=real)
    # A position is below its request's length, so the length never limits the visible blocks.
    tl.store(visible_blocks + token, tl.maximum(position + 1, 0) // RATIO, mask=real)
    tl.store(slots + token, slot, mask=real)


@jit
def _list_work(
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    work: tl.tensor,
    items: tl.tensor,
    requests: tl.tensor,
    capacity: tl.tensor,
    RATIO: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    owner = tl.zeros_like(items)
    owner_start = tl.zeros_like(items)
    total = 0
    for base in range(0, requests, SCAN):
        rows = base + tl.arange(0, SCAN)
        real = rows < requests
        start = tl.load(query_start_loc + rows, mask=real, other=0)
        new = tl.load(query_start_loc + rows + 1, mask=real, other=0) - start
        length = tl.load(seq_lens + rows, mask=real, other=0)
        groups = floor_div(length, RATIO) - floor_div(length - new, RATIO)
        counts = tl.where(new > 0, tl.maximum(groups, 1), 0).to(tl.int32)
        ends = total + tl.cumsum(counts, axis=0)
        passed = ends[None, :] <= items[:, None]
        owner += tl.sum(passed.to(tl.int32), axis=1)
        owner_start += tl.sum(tl.where(passed, counts[None, :], 0), axis=1)
        total += tl.sum(counts)
    used = owner < requests
    tl.store(work + 2 * items, tl.where(used, owner, -1), mask=items < capacity)
    tl.store(work + 2 * items + 1, tl.where(used, items - owner_start, -1), mask=items < capacity)
