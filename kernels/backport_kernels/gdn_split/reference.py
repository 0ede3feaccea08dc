"""The GDN split in Torch."""

from __future__ import annotations

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.gdn_split.inputs import Rule, Split, check


def split_batch(
    query_start_loc: Tensor,
    seq_lens: Tensor,
    state_indices: Tensor,
    is_prefilling: Tensor | None,
    num_tokens: int,
    *,
    padding: int,
    rule: Rule = Rule.FIRST_TOKEN,
) -> Split:
    """Splits a batch that is sorted decodes first, at its first prefill. Empty rows get the padding index."""
    check(query_start_loc, seq_lens, state_indices, is_prefilling, num_tokens, rule, padding)
    validate.spans(query_start_loc)
    lengths = query_start_loc.diff()
    has_initial_state = seq_lens > lengths
    prefill = lengths > 1
    if is_prefilling is not None and rule is Rule.PREFILLING:
        prefill |= is_prefilling
    if is_prefilling is not None and rule is Rule.FIRST_TOKEN:
        prefill |= is_prefilling & (lengths > 0) & ~has_initial_state

    counts = [len(lengths), 0, num_tokens, 0]
    if prefill.any():
        first = int(prefill.nonzero()[0])
        start = int(query_start_loc[first])
        counts = [first, len(lengths) - first, start, num_tokens - start]
        if rule is Rule.FIRST_TOKEN:
            counts = [first, int((lengths[first:] > 0).sum()), start, int(query_start_loc[-1]) - start]
    padded = state_indices.masked_fill(lengths == 0, int(padding))
    return Split(torch.tensor(counts, dtype=torch.int32, device=seq_lens.device), has_initial_state, padded)
