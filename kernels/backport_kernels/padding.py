"""The two conventions for padding the indices of recurrent state."""

from __future__ import annotations

from enum import IntEnum

from torch import Tensor

from backport_kernels import validate


class Padding(IntEnum):
    """The index that marks a padded row. Every index above it is live."""

    NULL_BLOCK = 0
    PAD_SLOT = -1


def check_padding(padding: int) -> None:
    validate.require(padding in (0, -1), f"padding must be 0 (NULL_BLOCK) or -1 (PAD_SLOT), not {padding!r}")


def check_rows(count: int, state_indices: Tensor, has_initial_state: Tensor | None, padding: int) -> None:
    """Checks the arguments that tell each of `count` requests where its state is."""
    check_padding(padding)
    validate.tensor("state_indices", state_indices, [count], validate.INDICES)
    if has_initial_state is not None:
        validate.tensor("has_initial_state", has_initial_state, [count], validate.FLAGS)
        validate.dense_rows(has_initial_state=has_initial_state)


def live_rows(
    query_start_loc: Tensor, state_indices: Tensor, padding: int, num_tokens: int, num_slots: int
) -> list[tuple[int, int, int, int]]:
    """The row, slot, first token and end of each request that has tokens and is not padding."""
    pairs = zip(state_indices.tolist(), validate.spans(query_start_loc, num_tokens), strict=True)
    rows = [(row, slot, start, end) for row, (slot, (start, end)) in enumerate(pairs) if slot > padding and end > start]
    validate.destinations("state_indices", [slot for _, slot, _, _ in rows], num_slots)
    return rows
