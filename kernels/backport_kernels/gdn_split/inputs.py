"""The arguments and results of the GDN split."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from torch import Tensor

from backport_kernels import validate
from backport_kernels.padding import check_rows


class Rule(Enum):
    """Which requests of a single token are prefills."""

    # None of them, so a request's first token continues the state of the slot's previous owner.
    LENGTH = "length"
    # Those whose prompt is unfinished.
    PREFILLING = "prefilling"
    # Those whose prompt is unfinished and that have no earlier token. Empty rows are not counted as prefills.
    FIRST_TOKEN = "first-token"


class Split(NamedTuple):
    """`counts` holds the numbers of decodes, prefills, decode tokens and prefill tokens."""

    counts: Tensor
    has_initial_state: Tensor
    state_indices: Tensor

    def summary(self) -> tuple[tuple[int, ...], list[bool] | None]:
        """The counts and flags as engines give them: a batch without prefills has no flags."""
        counts = tuple(self.counts.tolist())
        return counts, self.has_initial_state.tolist() if counts[1] else None


def check(
    query_start_loc: Tensor,
    seq_lens: Tensor,
    state_indices: Tensor,
    is_prefilling: Tensor | None,
    num_tokens: int,
    rule: Rule,
    padding: int,
) -> None:
    count = validate.requests(query_start_loc)
    validate.at_least(0, num_tokens=num_tokens)
    validate.require(isinstance(rule, Rule), f"rule must be a Rule, not {rule!r}")
    validate.tensor("seq_lens", seq_lens, [count], validate.INDICES)
    check_rows(count, state_indices, None, padding)
    if is_prefilling is not None:
        validate.tensor("is_prefilling", is_prefilling, [count], validate.FLAGS)
    validate.dense_rows(seq_lens=seq_lens, is_prefilling=is_prefilling)
    validate.one_device(
        query_start_loc=query_start_loc, seq_lens=seq_lens, state_indices=state_indices, is_prefilling=is_prefilling
    )
