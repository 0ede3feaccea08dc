"""The arguments of the gated delta rule."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from backport_kernels import validate
from backport_kernels.padding import check_rows

NORM_EPSILON = 1e-6
SOFTPLUS_THRESHOLD = 20.0


class Gates(NamedTuple):
    """The decay is exp(-exp(a_log) * softplus(a + dt_bias)), and the strength of a write is sigmoid(b).

    `a` and `b` are [tokens, value_heads]; `a_log` and `dt_bias` are [value_heads].
    """

    a: Tensor
    b: Tensor
    a_log: Tensor
    dt_bias: Tensor


def prepare(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    gates: Gates,
    states: Tensor,
    query_start_loc: Tensor,
    state_indices: Tensor,
    has_initial_state: Tensor | None,
    padding: int,
    out: Tensor | None,
) -> Tensor:
    """Checks the arguments, and returns the tensor to fill."""
    validate.tensor("q", q, [None] * 3, validate.FLOATS)
    tokens, heads, key_size = q.shape
    validate.tensor("k", k, q.shape, [q.dtype])
    validate.tensor("v", v, [tokens, None, None], [q.dtype])
    _, value_heads, value_size = v.shape
    validate.at_least(1, heads=heads, key_size=key_size, value_heads=value_heads, value_size=value_size)
    validate.require(value_heads % heads == 0, f"{value_heads} value heads cannot share {heads} key heads evenly")
    validate.tensor("a", gates.a, [tokens, value_heads], validate.FLOATS)
    validate.tensor("b", gates.b, [tokens, value_heads], validate.FLOATS)
    validate.tensor("a_log", gates.a_log, [value_heads], validate.FLOATS)
    validate.tensor("dt_bias", gates.dt_bias, [value_heads], validate.FLOATS)
    validate.tensor("states", states, [None, value_heads, value_size, key_size], validate.FLOATS)
    check_rows(validate.requests(query_start_loc), state_indices, has_initial_state, padding)
    values = {"q": q, "k": k, "v": v, "states": states, **gates._asdict()}
    validate.dense_rows(**values)
    validate.one_device(
        **values, query_start_loc=query_start_loc, state_indices=state_indices, has_initial_state=has_initial_state
    )
    return validate.output(out, v)
