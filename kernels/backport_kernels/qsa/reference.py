"""The QSA metadata builder, one token at a time."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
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
    """Maps the first `num_tokens` tokens. Padding requests may run past them, and tokens may belong to no request."""
    result = prepare(query_start_loc, seq_lens, block_table, slot_mapping, num_tokens, work_capacity, out)
    common, ratio = slot_mapping.tolist(), layout.compress_ratio
    tokens = [(0, -1, 0, common[token] if layout.rule == "plain" else -1) for token in range(num_tokens)]
    work: list[tuple[int, int]] = []
    requests = zip(validate.spans(query_start_loc), seq_lens.tolist(), block_table.tolist(), strict=True)
    for request, ((start, end), length, blocks) in enumerate(requests):
        for token in range(start, min(end, num_tokens)):
            position = length - (end - token)
            visible = max(0, min((position + 1) // ratio, length // ratio))
            tokens[token] = (request, position, visible, _slot(layout, blocks, position, end - token, common[token]))
        if end > start:
            items = max(1, length // ratio - (length - (end - start)) // ratio)
            work += [(request, item) for item in range(items)]
    work += [(-1, -1)] * work_capacity
    for buffer, column in zip(result[:4], torch.tensor(tokens).reshape(-1, 4).T, strict=True):
        buffer.copy_(column)
    result.work.copy_(torch.tensor(work[:work_capacity]).reshape(-1, 2))
    return result


def _slot(layout: Layout, blocks: list[int], position: int, tokens_left: int, common: int) -> int:
    if layout.rule == "plain":
        return common
    if position < 0 or not blocks:
        return -1
    if layout.rule == "circular":
        ring = layout.circular_buffer_size
        kept = tokens_left <= ring and blocks[0] >= layout.first_circular_block
        return blocks[0] * ring + position % ring if kept else -1
    masked = layout.rule == "compressed" and common < 0 and not layout.ignore_common_slot_mask
    column, offset = divmod(position // layout.compress_ratio, layout.storage_block_size)
    if masked or (position + 1) % layout.compress_ratio or column >= len(blocks) or blocks[column] < 0:
        return -1
    return blocks[column] * layout.storage_block_size + offset
