"""The GDN split in Triton."""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from backport_kernels.gdn_split.inputs import Rule, Split, check
from backport_kernels.launch import jit, launch, scan_width


def split_batch(
    query_start_loc: Tensor,
    seq_lens: Tensor,
    state_indices: Tensor,
    is_prefilling: Tensor | None,
    num_tokens: int,
    *,
    padding: int,
    rule: Rule = Rule.FIRST_TOKEN,
) -> Split:
    """See the reference. The counts stay on the device."""
    check(query_start_loc, seq_lens, state_indices, is_prefilling, num_tokens, rule, padding)
    count = len(seq_lens)
    result = Split(
        seq_lens.new_empty(4, dtype=torch.int32),
        seq_lens.new_empty(count, dtype=torch.bool),
        state_indices.new_empty(count),
    )
    launch(
        _split,
        (1,),
        query_start_loc,
        seq_lens,
        state_indices,
        None if rule is Rule.LENGTH else is_prefilling,
        *result,
        count,
        num_tokens,
        state_indices.stride(0),
        PADDING=int(padding),
        FIRST_TOKEN=rule is Rule.FIRST_TOKEN,
        SCAN=scan_width(count),
    )
    return result


@jit
def _split(
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    state_indices: tl.tensor,
    is_prefilling: tl.tensor | None,
    counts: tl.tensor,
    has_initial_state: tl.tensor,
    padded_indices: tl.tensor,
    requests: tl.tensor,
    tokens: tl.tensor,
    index_stride: tl.tensor,
    PADDING: tl.constexpr,
    FIRST_TOKEN: tl.constexpr,
    SCAN: tl.constexpr,
) -> None:
    first = tl.full([], requests, tl.int32)
    prefills = 0
    for base in range(0, requests, SCAN):
        rows = base + tl.arange(0, SCAN)
        real = rows < requests
        start = tl.load(query_start_loc + rows, mask=real, other=0)
        new = tl.load(query_start_loc + rows + 1, mask=real, other=0) - start
        resumed = tl.load(seq_lens + rows, mask=real, other=0) > new
        prefill = new > 1
        if is_prefilling is not None:
            unfinished = tl.load(is_prefilling + rows, mask=real, other=0) != 0
            if FIRST_TOKEN:
                unfinished = unfinished & (new > 0) & ~resumed
            prefill = prefill | unfinished
        first = tl.minimum(first, tl.min(tl.where(prefill, rows, requests)))
        counted = new > 0 if FIRST_TOKEN else real
        prefills += tl.sum((counted & (rows >= first)).to(tl.int32))
        index = tl.load(state_indices + rows.to(tl.int64) * index_stride, mask=new > 0, other=PADDING)
        tl.store(padded_indices + rows, index, mask=real)
        tl.store(has_initial_state + rows, resumed, mask=real)
    boundary = tl.load(query_start_loc + first)
    end = tl.load(query_start_loc + requests) if FIRST_TOKEN else tokens
    tl.store(counts, first)
    tl.store(counts + 1, prefills)
    tl.store(counts + 2, tl.where(first < requests, boundary, tokens))
    tl.store(counts + 3, tl.where(first < requests, end - boundary, 0))
