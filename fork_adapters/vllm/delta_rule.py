"""The fork's recurrent gated delta rule, with the arguments of `backport_kernels.delta_rule`."""

from __future__ import annotations

from torch import Tensor

from backport_harness import Fork
from backport_kernels.delta_rule.inputs import Gates

PACKAGES = ("vllm.third_party.flash_linear_attention.ops", "vllm.model_executor.layers.fla.ops")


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
    names = (f"{package}.fused_sigmoid_gating:fused_sigmoid_gating_delta_rule_update" for package in PACKAGES)
    # The kernel saves the state after each token, to the slot in that token's column.
    columns = state_indices[:, None].repeat(1, max(1, int(query_start_loc.diff().max())))
    out: Tensor
    out, _ = fork.get(*names)(
        A_log=gates.a_log,
        a=gates.a,
        b=gates.b,
        dt_bias=gates.dt_bias,
        q=q[None],
        k=k[None],
        v=v[None],
        initial_state=states,
        inplace_final_state=True,
        cu_seqlens=query_start_loc,
        ssm_state_indices=columns,
        use_qk_l2norm_in_kernel=True,
    )
    outputs: Tensor = out[0]
    return outputs
