"""The track-buffer operations in Torch."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.track.inputs import Rows, check_load, check_restore, check_scatter, check_windows


def load_batch(static: Rows, live: Rows, *, zero_track_rows: bool = True) -> None:
    """Copies a batch into the static rows, and makes the rest empty requests that start where the tokens end.

    Without `zero_track_rows` the rest keep the checkpoints of an earlier, wider batch, and the scatter overwrites them.
    """
    check_load(static, live)
    count = len(live.seq_lens)
    for buffer, values in zip(static, live, strict=True):
        buffer[:count] = values
    for buffer in static[:5]:
        buffer[count:] = 0
    static.extend_start_loc[count:] = live.extend_start_loc[-1] + live.extend_seq_lens[-1]
    if zero_track_rows:
        static.track_mask[count:] = False
        static.track_indices[count:] = 0


def window_positions(rows: Rows, chunk: int, history: int) -> Tensor:
    """For each row, the `history` tokens before its last chunk boundary. An empty row gets token 0."""
    check_windows(rows, chunk, history)
    last_token = rows.extend_start_loc[-1] + rows.extend_seq_lens[-1] - 1
    boundary = rows.extend_start_loc + (rows.track_seqlens - rows.extend_prefix_lens) // chunk * chunk
    positions = boundary[:, None] + torch.arange(-history, 0, device=boundary.device)
    return positions.minimum(last_token).clamp(min=0) * (rows.extend_seq_lens > 0)[:, None]


def scatter(pool: Tensor, x: Tensor, positions: Tensor, mask: Tensor, indices: Tensor) -> None:
    """Saves the tokens at `positions` of x [tokens, channels] into pool [slots, history, channels], where `mask`."""
    check_scatter(pool, x, positions, mask, indices)
    validate.destinations("indices", indices[mask].tolist(), len(pool))
    validate.within("positions", positions[mask].flatten().tolist(), len(x))
    pool[indices[mask]] = x[positions[mask]]


def restore(pool: Tensor, checkpoints: Tensor, slots: Tensor) -> None:
    """Copies each checkpoint into a working slot. A negative checkpoint is a cache miss, and is skipped."""
    check_restore(pool, checkpoints, slots)
    sources, targets = checkpoints[checkpoints >= 0], slots[checkpoints >= 0]
    validate.within("checkpoints", sources.tolist(), len(pool))
    validate.destinations("slots", targets.tolist(), len(pool))
    validate.require(not torch.isin(targets, sources).any(), "a slot cannot be both restored and restored from")
    pool[targets] = pool[sources]
