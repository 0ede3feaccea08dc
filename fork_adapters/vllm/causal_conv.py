"""The fork's causal convolution, with the arguments of `backport_kernels.causal_conv` and the fork's own padding."""

from __future__ import annotations

from torch import Tensor

from backport_harness import Fork

_MODULE = "vllm.model_executor.layers.mamba.ops.causal_conv1d"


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
    out: Tensor = fork.get(f"{_MODULE}:causal_conv1d_fn")(
        x.T,
        weight,
        bias,
        conv_states=states,
        query_start_loc=query_start_loc,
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
    out: Tensor = fork.get(f"{_MODULE}:causal_conv1d_update")(
        x.clone(), states, weight, bias, "silu" if silu else None, conv_state_indices=state_indices
    )
    return out
