"""The fork's recurrent gated delta rule, with the arguments of `backport_kernels.delta_rule`."""

from __future__ import annotations

from torch import Tensor

from backport_harness import Fork
from backport_kernels.delta_rule.inputs import SOFTPLUS_THRESHOLD, Gates

_PACKAGES = (
    "sglang.kernels.ops.attention.linear",
    "sglang.kernels.ops.attention.fla",
    "sglang.srt.layers.attention.fla",
)


def gated_delta_rule(
    fork: Fork,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    gates: Gates,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
) -> Tensor:
    """The decode kernel, which always loads the slot. The rows of no live request are undefined."""
    name = "fused_sigmoid_gating_recurrent:fused_sigmoid_gating_delta_rule_update"
    out: Tensor = fork.get(*(f"{package}.{name}" for package in _PACKAGES))(
        A_log=gates.a_log,
        a=gates.a,
        b=gates.b,
        dt_bias=gates.dt_bias,
        softplus_beta=1.0,
        softplus_threshold=SOFTPLUS_THRESHOLD,
        q=q[None],
        k=k[None],
        v=v[None],
        initial_state_source=states,
        initial_state_indices=state_indices,
        cu_seqlens=query_start_loc,
        use_qk_l2norm_in_kernel=True,
    )
    return out[0]
