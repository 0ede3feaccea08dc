"""The rows of a prefill batch, and the arguments of the operations on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from backport_kernels import validate


@dataclass(frozen=True)
class Request:
    """One request of a prefill batch: `extend_len` new tokens after `prefix_len` cached ones."""

    pool_index: int
    prefix_len: int
    extend_len: int
    checkpoint: int

    def __post_init__(self) -> None:
        validate.at_least(0, pool_index=self.pool_index, prefix_len=self.prefix_len, checkpoint=self.checkpoint)
        validate.at_least(1, extend_len=self.extend_len)


class Rows(NamedTuple):
    """One entry for each request in every field."""

    seq_lens: Tensor
    orig_seq_lens: Tensor
    extend_seq_lens: Tensor
    extend_prefix_lens: Tensor
    req_pool_indices: Tensor
    extend_start_loc: Tensor
    track_mask: Tensor
    track_indices: Tensor
    track_seqlens: Tensor


_DTYPES = (*[torch.int64] * 6, torch.bool, torch.int64, torch.int32)


def static_rows(count: int, device: torch.device | str = "cpu") -> Rows:
    """The buffers that a graph of `count` requests is captured over."""
    validate.at_least(1, count=count)
    return Rows(*(torch.zeros(count, dtype=dtype, device=device) for dtype in _DTYPES))


def live_rows(requests: Sequence[Request], chunk: int, device: torch.device | str = "cpu") -> Rows:
    """A batch as the scheduler makes it. A request is tracked when it brings at least one whole chunk."""
    validate.at_least(1, chunk=chunk, requests=len(requests))
    rows = []
    for request, start in zip(requests, accumulate((r.extend_len for r in requests), initial=0), strict=False):
        length, tracked = request.prefix_len + request.extend_len, request.extend_len >= chunk
        tail = (tracked, request.checkpoint, length if tracked else -1)
        rows.append((length, length, request.extend_len, request.prefix_len, request.pool_index, start, *tail))
    columns = zip(zip(*rows, strict=True), _DTYPES, strict=True)
    return Rows(*(torch.tensor(column, dtype=dtype, device=device) for column, dtype in columns))


def check_rows(name: str, rows: Rows) -> int:
    """Checks the fields against each other, and returns the number of rows."""
    validate.tensor(f"{name}.seq_lens", rows.seq_lens, [None], [torch.int64])
    count = len(rows.seq_lens)
    validate.require(count > 0, f"{name} must have at least one row")
    fields = {f"{name}.{field}": value for field, value in rows._asdict().items()}
    for (field, value), dtype in zip(fields.items(), _DTYPES, strict=True):
        validate.tensor(field, value, [count], [dtype])
    validate.dense_rows(**fields)
    validate.one_device(**fields)
    return count


def check_load(static: Rows, live: Rows) -> None:
    capacity, count = check_rows("static", static), check_rows("live", live)
    validate.require(count <= capacity, f"a batch of {count} requests does not fit in {capacity} static rows")
    validate.one_device(static=static.seq_lens, live=live.seq_lens)


def check_windows(rows: Rows, chunk: int, history: int) -> None:
    check_rows("rows", rows)
    validate.at_least(1, chunk=chunk, history=history)


def check_scatter(pool: Tensor, x: Tensor, positions: Tensor, mask: Tensor, indices: Tensor) -> None:
    validate.tensor("pool", pool, [None] * 3, validate.FLOATS)
    validate.tensor("x", x, [None, pool.shape[2]], [pool.dtype])
    validate.tensor("positions", positions, [None, pool.shape[1]], validate.INDICES)
    validate.tensor("mask", mask, [len(positions)], validate.FLAGS)
    validate.tensor("indices", indices, [len(positions)], validate.INDICES)
    validate.dense_rows(pool=pool, x=x, mask=mask, indices=indices)
    validate.one_device(pool=pool, x=x, positions=positions, mask=mask, indices=indices)


def check_restore(pool: Tensor, checkpoints: Tensor, slots: Tensor) -> None:
    validate.tensor("pool", pool, [None] * 3, validate.FLOATS)
    validate.tensor("checkpoints", checkpoints, [None], validate.INDICES)
    validate.tensor("slots", slots, [len(checkpoints)], validate.INDICES)
    validate.dense_rows(pool=pool, checkpoints=checkpoints, slots=slots)
    validate.one_device(pool=pool, checkpoints=checkpoints, slots=slots)
