"""The second step of attention over split sequences: one result from the parts of each head."""

from __future__ import annotations

import triton.language as tl
from torch import Tensor

from backport_kernels.launch import ceil_div, find_tile, jit, launch, only_if, power_of_two, scan_width

# The values of a head that one program takes.
_LANES = 32


def combine(
    query_start_loc: Tensor, seq_lens: Tensor, out: Tensor, parts: Tensor, weights: Tensor, overlap: bool
) -> None:
    """Averages parts [tokens, heads, splits, head_size]. Each weight is the logarithm of its part's softmax total.

    With `overlap`, which needs compute capability 9.0, this starts while the kernel that writes the parts still runs.
    """
    tokens, heads, splits, size = parts.shape
    launch(
        _combine,
        (tokens * heads, ceil_div(size, _LANES)),
        query_start_loc,
        seq_lens,
        len(seq_lens),
        out,
        out.stride()[:2],
        parts,
        weights,
        splits,
        SPLITS=power_of_two(splits),
        HEADS=heads,
        SIZE=size,
        LANES=_LANES,
        SCAN=scan_width(len(seq_lens)),
        OVERLAP=overlap,
        launch_pdl=overlap,
        num_warps=1,
    )


@jit
def _combine(
    query_start_loc: tl.tensor,
    seq_lens: tl.tensor,
    requests: tl.tensor,
    out: tl.tensor,
    out_strides: tl.tuple,
    parts: tl.tensor,
    weights: tl.tensor,
    splits: tl.tensor,
    SPLITS: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    LANES: tl.constexpr,
    SCAN: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    token, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    split, lane = tl.arange(0, SPLITS), tl.program_id(1) * LANES + tl.arange(0, LANES)
    part = tl.program_id(0).to(tl.int64) * splits + split
    request, _, end, _ = find_tile(query_start_loc, requests, token, 1, SCAN)
    real = (token < end) & (tl.load(seq_lens + request) > 0)
    inside = (split < splits)[:, None] & (lane < SIZE)[None, :]
    target = out + token.to(tl.int64) * out_strides[0] + head.to(tl.int64) * out_strides[1]
    if OVERLAP:
        tl.extra.cuda.gdc_wait()
    results = tl.load(parts + part[:, None] * SIZE + lane[None, :], mask=inside, other=0)
    logs = tl.load(weights + part, mask=split < splits, other=-float("inf"))
    weight = tl.exp2(logs - tl.max(logs))
    tl.store(target + lane, tl.sum(results * weight[:, None], axis=0) / tl.sum(weight), mask=only_if(real, lane < SIZE))
