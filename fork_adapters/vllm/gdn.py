"""The fork's Gated DeltaNet metadata builder, which splits a batch into decodes and prefills."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch

from backport_harness import Fork

from .config import DRAFT_TOKENS, MAX_REQUESTS, engine_config

LAYER_NAME = "gdn"
BLOCK_SIZE = 4096


class Row(NamedTuple):
    """One row of a batch. `seq_len` includes the `query_len` new tokens; both are 0 in a padded row.

    `prefilling` says that the prompt is unfinished. None stands for a runner that does not say.
    """

    query_len: int
    seq_len: int
    slot: int
    prefilling: bool | None


class Split(NamedTuple):
    """`counts` holds the numbers of decodes, prefills, decode tokens and prefill tokens.

    A fork may drop the padded rows, and then the lists are shorter than the batch.
    """

    counts: tuple[int, int, int, int]
    has_initial_state: list[bool] | None
    state_indices: list[int]


class Builder:
    """The real builder, for batches without active drafts. `speculation` says only that it is configured."""

    def __init__(self, fork: Fork, *, speculation: bool = False, full_graph: bool = False) -> None:
        self.fork = fork
        self.columns = 1 + DRAFT_TOKENS * speculation
        spec = fork.get("vllm.v1.kv_cache_interface:MambaSpec")(
            block_size=BLOCK_SIZE, shapes=((1,), (1,)), dtypes=(torch.float16, torch.float32)
        )
        config = engine_config(fork, speculation=speculation, full_graph=full_graph)
        builder = fork.get("vllm.v1.attention.backends.gdn_attn:GDNAttentionMetadataBuilder")
        self._builder = builder(spec, [LAYER_NAME], config, torch.device(fork.device))
        # Like the runner's, these keep their addresses from batch to batch.
        self._starts = torch.zeros(MAX_REQUESTS + 1, dtype=torch.int32, device=fork.device)
        self._seq_lens = torch.zeros(MAX_REQUESTS, dtype=torch.int32, device=fork.device)

    def build(self, rows: Sequence[Row], num_tokens: int | None = None) -> Any:
        """The fork's own metadata object. `num_tokens` counts padded tokens too."""
        return self._builder.build(0, self._common(rows, num_tokens))

    def split(self, rows: Sequence[Row], num_tokens: int | None = None) -> Split:
        built = self.build(rows, num_tokens)
        counts = (built.num_decodes, built.num_prefills, built.num_decode_tokens, built.num_prefill_tokens)
        flags = None if built.has_initial_state is None else built.has_initial_state.tolist()
        return Split(counts, flags, built.non_spec_state_indices_tensor.tolist())

    def _common(self, rows: Sequence[Row], num_tokens: int | None) -> Any:
        device = self.fork.device
        starts = torch.tensor(list(accumulate((row.query_len for row in rows), initial=0)), dtype=torch.int32)
        seq_lens = torch.tensor([row.seq_len for row in rows], dtype=torch.int32)
        table = torch.tensor([[row.slot] * self.columns for row in rows], dtype=torch.int32, device=device)
        flags = [row.prefilling for row in rows]
        tokens = int(starts[-1]) if num_tokens is None else num_tokens
        values = {
            "query_start_loc": self._starts[: len(starts)].copy_(starts),
            "query_start_loc_cpu": starts,
            "seq_lens": self._seq_lens[: len(rows)].copy_(seq_lens),
            "seq_lens_cpu": seq_lens,
            "seq_lens_cpu_upper_bound": seq_lens,
            "num_computed_tokens_cpu": seq_lens - starts.diff(),
            "num_reqs": len(rows),
            "num_actual_tokens": tokens,
            "max_query_len": max(row.query_len for row in rows),
            "max_seq_len": int(seq_lens.max()),
            "block_table_tensor": table,
            "slot_mapping": torch.full((tokens,), -1, device=device),
            "is_prefilling": None if None in flags else torch.tensor(flags),
        }
        common = self.fork.get(
            "vllm.v1.attention.backend:CommonAttentionMetadata",
            "vllm.v1.attention.backends.utils:CommonAttentionMetadata",
        )
        known = {field.name for field in dataclasses.fields(common)}
        return common(**{name: value for name, value in values.items() if name in known})
