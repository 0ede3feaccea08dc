"""The fork's Triton causal convolution, with the arguments of `backport_kernels.causal_conv`."""

from __future__ import annotations

from torch import Tensor

from backport_harness import Fork

_MODULES = ("sglang.kernels.ops.mamba.causal_conv1d_triton", "sglang.srt.layers.attention.mamba.causal_conv1d_triton")


def prefill(
    fork: Fork,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor,
    *,
    silu: bool = True,
) -> Tensor:
    """The rows of the result that belong to no live request are undefined."""
    out: Tensor = fork.get(*(f"{module}:causal_conv1d_fn" for module in _MODULES))(
        x.T,
        weight,
        bias,
        conv_states=states,
        query_start_loc=query_start_loc,
        seq_lens_cpu=query_start_loc.diff().tolist(),
        cache_indices=state_indices,
        has_initial_state=has_initial_state,
        activation="silu" if silu else None,
    )
    return out.T


def update(
    fork: Fork,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    state_indices: Tensor,
    *,
    silu: bool = True,
) -> Tensor:
    """The rows of the result that belong to no live request are undefined."""
    out: Tensor = fork.get(*(f"{module}:causal_conv1d_update" for module in _MODULES))(
        x.clone(), states, weight, bias, "silu" if silu else None, conv_state_indices=state_indices
    )
    return out
