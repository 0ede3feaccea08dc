"""The causal convolution in Torch, one request at a time, in float32."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels.causal_conv.inputs import prepare
from backport_kernels.padding import live_rows


def prefill(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor | None,
    *,
    padding: int,
    silu: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Convolves x [tokens, channels] with weight [channels, width], and updates states [slots, channels, width - 1].

    A request starts from zeros where `has_initial_state` is false; None means true for all. Tokens of no live request
    keep what `out` held.
    """
    out = prepare(x, weight, bias, states, query_start_loc, state_indices, has_initial_state, padding, out)
    width = weight.shape[1]
    for row, slot, start, end in live_rows(query_start_loc, state_indices, padding, len(x), len(states)):
        resumed = has_initial_state is None or has_initial_state[row]
        history = states[slot] if resumed else torch.zeros_like(states[slot])
        columns = torch.cat([history.float(), x[start:end].T.float()], dim=1)
        y = (columns.unfold(1, width, 1) * weight.float()[:, None]).sum(-1).T
        if bias is not None:
            y = y + bias.float()
        out[start:end] = torch.nn.functional.silu(y) if silu else y
        states[slot] = columns[:, 1 - width :]
    return out


def update(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    state_indices: Tensor,
    *,
    padding: int,
    silu: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """A decode step: one token for each request, which always continues its slot."""
    out = prepare(x, weight, bias, states, None, state_indices, None, padding, out)
    if not len(x):
        return out
    starts = torch.arange(len(x) + 1, device=x.device)
    return prefill(x, weight, bias, states, starts, state_indices, None, padding=padding, silu=silu, out=out)
