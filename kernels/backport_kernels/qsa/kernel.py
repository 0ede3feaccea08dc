"""The QSA metadata builder in Triton."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.launch import ceil_div, floor_div, jit, launch, scan_width
from backport_kernels.qsa.inputs import Layout, Metadata, prepare

# Tokens and warps of a program.
_TUNING = (32, 1)
_RADIX_BITS = tl.constexpr(4)
_NEVER = tl.constexpr(2**31 - 1)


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
    tile, warps = _TUNING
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
        SCAN=scan_width(len(seq_lens)),
        BITS=(len(seq_lens) - 1).bit_length(),
        num_warps=warps,
    )
    return result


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
    BITS: tl.constexpr,
) -> None:
    token_tiles = (tokens + TILE - 1) // TILE
    if tl.program_id(0) >= token_tiles:
        program = tl.program_id(0) - token_tiles
        _list_work(query_start_loc, seq_lens, work, program, requests, work_capacity, RATIO, TILE, SCAN)
        return

    token = tl.program_id(0) * TILE + tl.arange(0, TILE)
    # Padding requests can run past the tokens, and the common slots end with the tokens: this mask is the clamp.
    real = token < tokens
    if MASKED or RULE == "plain":
        common = tl.load(common_slots + token, mask=real, other=-1)
    request = _find_requests(query_start_loc, requests, token, BITS)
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
def _find_requests(query_start_loc: tl.tensor, requests: tl.tensor, token: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """The last request that starts at or before each token.

    The time goes in waiting for loads, so each round of the search settles several bits with independent ones.
    """
    request = tl.zeros_like(token)
    for level in tl.static_range((BITS + _RADIX_BITS - 1) // _RADIX_BITS - 1, -1, -1):
        base = request
        for digit in tl.static_range(1, 1 << min(_RADIX_BITS.value, BITS - level * _RADIX_BITS.value)):
            row = base + (digit << level * _RADIX_BITS.value)
            start = tl.load(query_start_loc + row, mask=row < requests, other=_NEVER)
            request = tl.where(start <= token, row, request)
    return request


@jit
def _list_work(
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    work: tl.tensor,
    program: tl.tensor,
    requests: tl.tensor,
    capacity: tl.tensor,
    RATIO: tl.constexpr,
    TILE: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    """Every program counts the items of all requests, and writes its share of each one's, so none has to search."""
    SHARE: tl.constexpr = max(TILE // SCAN, 1)
    total = 0
    for base in range(0, requests, SCAN):
        rows = base + tl.arange(0, SCAN)
        real = rows < requests
        start = tl.load(query_start_loc + rows, mask=real, other=0)
        new = tl.load(query_start_loc + rows + 1, mask=real, other=0) - start
        length = tl.load(seq_lens + rows, mask=real, other=0)
        groups = floor_div(length, RATIO) - floor_div(length - new, RATIO)
        counts = tl.where(new > 0, tl.maximum(groups, 1), 0).to(tl.int32)
        firsts = total + tl.cumsum(counts, axis=0) - counts
        for first_item in range(program * SHARE, tl.max(counts), (capacity + TILE - 1) // TILE * SHARE):
            item = first_item + tl.arange(0, SHARE)[None, :]
            place = firsts[:, None] + item
            listed = (item < counts[:, None]) & (place < capacity)
            tl.store(work + 2 * place, rows[:, None], mask=listed)
            tl.store(work + 2 * place + 1, item, mask=listed)
        total += tl.sum(counts)
    cell = 2 * program * TILE + tl.arange(0, 2 * TILE)
    tl.store(work + cell, -1, mask=(cell >= 2 * total) & (cell < 2 * capacity))
