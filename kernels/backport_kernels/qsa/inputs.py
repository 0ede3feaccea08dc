"""The arguments and results of the QSA metadata builder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from backport_kernels import validate


@dataclass(frozen=True)
class Layout:
    """How a cache turns positions into slots."""

    storage_block_size: int
    compress_ratio: int = 1
    circular_buffer_size: int = 0
    map_plain_slot: bool = False
    ignore_common_slot_mask: bool = False
    # Later engines never give a ring the null block, and set this to 1.
    first_circular_block: int = 0

    def __post_init__(self) -> None:
        validate.at_least(1, storage_block_size=self.storage_block_size, compress_ratio=self.compress_ratio)
        validate.at_least(
            0, circular_buffer_size=self.circular_buffer_size, first_circular_block=self.first_circular_block
        )
        validate.require(not self.map_plain_slot or self.compress_ratio == 1, "map_plain_slot needs compress_ratio 1")

    @property
    def rule(self) -> Literal["circular", "mapped", "plain", "compressed"]:
        if self.circular_buffer_size:
            return "circular"
        if self.map_plain_slot:
            return "mapped"
        return "plain" if self.compress_ratio == 1 else "compressed"


class Metadata(NamedTuple):
    """Four values for each token, and the work list of (request, item) rows."""

    token_to_req: Tensor
    logical_positions: Tensor
    visible_blocks: Tensor
    slot_mapping: Tensor
    work: Tensor


_DTYPES = (torch.int32, torch.int64, torch.int32, torch.int64, torch.int32)


def prepare(
    query_start_loc: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    slot_mapping: Tensor,
    num_tokens: int,
    work_capacity: int,
    out: Metadata | None,
) -> Metadata:
    """Checks the arguments, and returns the tensors to fill: the first rows of `out`, or new ones."""
    count = validate.requests(query_start_loc)
    validate.at_least(0, num_tokens=num_tokens, work_capacity=work_capacity)
    validate.tensor("seq_lens", seq_lens, [count], validate.INDICES)
    validate.tensor("block_table", block_table, [count, None], validate.INDICES)
    validate.tensor("slot_mapping", slot_mapping, [None], [torch.int64])
    validate.require(len(slot_mapping) >= num_tokens, f"slot_mapping must have at least {num_tokens} entries")
    validate.dense_rows(seq_lens=seq_lens, slot_mapping=slot_mapping)
    validate.one_device(
        query_start_loc=query_start_loc, seq_lens=seq_lens, block_table=block_table, slot_mapping=slot_mapping
    )
    shapes: list[tuple[int, ...]] = [(num_tokens,)] * 4
    shapes.append((work_capacity, 2))
    if out is None:
        return Metadata(*(seq_lens.new_empty(shape, dtype=dtype) for shape, dtype in zip(shapes, _DTYPES, strict=True)))
    for name, buffer, shape, dtype in zip(Metadata._fields, out, shapes, _DTYPES, strict=True):
        validate.tensor(f"out.{name}", buffer, [None, *shape[1:]], [dtype])
        validate.require(len(buffer) >= shape[0], f"out.{name} must have at least {shape[0]} rows")
        validate.require(buffer.is_contiguous(), f"out.{name} must be contiguous")
    validate.one_device(seq_lens=seq_lens, **out._asdict())
    return Metadata(*(buffer[: shape[0]] for buffer, shape in zip(out, shapes, strict=True)))
