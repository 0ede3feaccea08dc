"""The arguments of the causal convolution."""

from __future__ import annotations

from torch import Tensor

from backport_kernels import validate
from backport_kernels.padding import check_rows


def prepare(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    states: Tensor,
    query_start_loc: Tensor | None,
    state_indices: Tensor,
    has_initial_state: Tensor | None,
    padding: int,
    out: Tensor | None,
) -> Tensor:
    """Checks the arguments, and returns the tensor to fill. Without `query_start_loc` each token is a request."""
    validate.tensor("x", x, [None, None], validate.FLOATS)
    tokens, channels = x.shape
    validate.tensor("weight", weight, [channels, None], validate.FLOATS)
    width = weight.shape[1]
    validate.require(width >= 2, f"weight must have at least 2 taps, not {width}")
    if bias is not None:
        validate.tensor("bias", bias, [channels], validate.FLOATS)
    validate.tensor("states", states, [None, channels, width - 1], validate.FLOATS)
    count = tokens if query_start_loc is None else validate.requests(query_start_loc)
    check_rows(count, state_indices, has_initial_state, padding)
    validate.dense_rows(x=x, bias=bias)
    validate.one_device(
        x=x,
        weight=weight,
        bias=bias,
        states=states,
        query_start_loc=query_start_loc,
        state_indices=state_indices,
        has_initial_state=has_initial_state,
    )
    result = validate.output(out, x)
    validate.require(not x.numel() or result.data_ptr() != x.data_ptr(), "out must not be x")
    return result
