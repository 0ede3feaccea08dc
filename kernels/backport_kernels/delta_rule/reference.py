"""The gated delta rule in Torch, one token at a time, in float32."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels.delta_rule.inputs import NORM_EPSILON, SOFTPLUS_THRESHOLD, Gates, prepare
from backport_kernels.padding import live_rows


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    gates: Gates,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor | None = None,
    *,
    padding: int,
    out: Tensor | None = None,
) -> Tensor:
    """Runs q, k [tokens, heads, K] and v [tokens, value_heads, V] through states [slots, value_heads, V, K].

    A request starts from zeros where `has_initial_state` is false; None means true for all, as in a decode step.
    Tokens of no live request keep what `out` held.
    """
    out = prepare(q, k, v, gates, states, query_start_loc, state_indices, has_initial_state, padding, out)
    group = v.shape[1] // q.shape[1]
    queries = _unit(q).repeat_interleave(group, dim=1) * q.shape[2] ** -0.5
    keys = _unit(k).repeat_interleave(group, dim=1)
    step = torch.nn.functional.softplus(gates.a.float() + gates.dt_bias.float(), threshold=SOFTPLUS_THRESHOLD)
    decay = torch.exp(-gates.a_log.float().exp() * step)
    beta = gates.b.float().sigmoid()
    for row, slot, start, end in live_rows(query_start_loc, state_indices, padding, len(q), len(states)):
        resumed = has_initial_state is None or has_initial_state[row]
        state = (states[slot] if resumed else torch.zeros_like(states[slot])).float()
        for t in range(start, end):
            state = state * decay[t, :, None, None]
            change = beta[t, :, None] * (v[t].float() - (state * keys[t, :, None]).sum(-1))
            state = state + change[:, :, None] * keys[t, :, None]
            out[t] = (state * queries[t, :, None]).sum(-1)
        states[slot] = state
    return out


def _unit(x: Tensor) -> Tensor:
    return x.float() * (x.float().square().sum(-1, keepdim=True) + NORM_EPSILON).rsqrt()
