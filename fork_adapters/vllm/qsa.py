"""The fork's two QSA metadata builders behind one interface, whether they return three outputs or four."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from backport_harness import Absent, Fork
from backport_harness.guards import Guarded
from backport_kernels.qsa.inputs import Layout

BUILDERS = {"torch": "_build_qsa_metadata_torch", "triton": "build_qsa_metadata_triton"}
_OUTPUTS = {
    "token_to_req": torch.int32,
    "logical_positions": torch.int64,
    "visible_blocks": torch.int32,
    "slot_mapping": torch.int64,
}
_LATER_OPTIONS = ("map_plain_slot", "ignore_common_slot_mask")


@dataclass(frozen=True)
class Batch:
    """The first five arguments of the reference's `build_metadata`, on the fork's device."""

    query_start_loc: Tensor
    seq_lens: Tensor
    block_table: Tensor
    slot_mapping: Tensor
    num_tokens: int


def find_builder(fork: Fork, backend: str) -> Any:
    name = BUILDERS[backend]
    modules = fork.search(f"def {name}(", "*qsa*.py") or fork.search(f"def {name}(")
    if not modules:
        raise Absent(f"the tree defines no {name}")
    return fork.get(f"{modules[0]}:{name}")


class Builder:
    """One builder with its buffers. Building again reads the batch's tensors again, as a graph's replay does."""

    def __init__(self, fork: Fork, backend: str, batch: Batch, layout: Layout, work_capacity: int = 0) -> None:
        self._function = find_builder(fork, backend)
        parameters = inspect.signature(self._function).parameters
        self._options = _options(layout, parameters)
        self._metadata = fork.get("vllm.v1.attention.backend:CommonAttentionMetadata")
        self._fields = _metadata_fields(batch)

        sizes = {name: batch.num_tokens for name in _OUTPUTS if f"{name}_buffer" in parameters}
        if backend == "torch":
            # It maps the padding's tokens too, before it cuts the result.
            sizes["token_to_req"] = max(batch.num_tokens, int(self._fields["query_start_loc_cpu"][-1]))
        self._outputs = {name: Guarded([size], _OUTPUTS[name], fork.device, name) for name, size in sizes.items()}
        self._work = Guarded([work_capacity, 2], torch.int32, fork.device, "the work list") if work_capacity else None
        self.buffers = [*self._outputs.values(), *filter(None, [self._work])]

    def build(self) -> dict[str, Tensor]:
        """The outputs under the reference's names. `visible_blocks` and `work` are left out where there are none."""
        work = {"k_work_metadata_buffer": self._work.tensor} if self._work else {}
        buffers = (buffer.tensor for buffer in self._outputs.values())
        # The metadata object remembers its request mapping, so each build needs a new one.
        results = self._function(self._metadata(**self._fields), *buffers, **self._options, **work)
        outputs = dict(zip(self._outputs, results, strict=True))
        return {**outputs, "work": self._work.tensor} if self._work else outputs


def _options(layout: Layout, parameters: Any) -> dict[str, object]:
    later = [name for name in _LATER_OPTIONS if getattr(layout, name)]
    if lacking := [name for name in later if name not in parameters]:
        raise Absent(f"the tree's QSA builders have no option {lacking[0]}")
    names = ("storage_block_size", "compress_ratio", "circular_buffer_size", *later)
    return {name: getattr(layout, name) for name in names}


def _metadata_fields(batch: Batch) -> dict[str, Any]:
    starts = batch.query_start_loc.cpu()
    return {
        "query_start_loc": batch.query_start_loc,
        "query_start_loc_cpu": starts,
        "seq_lens": batch.seq_lens,
        "num_reqs": len(batch.seq_lens),
        "num_actual_tokens": batch.num_tokens,
        "max_query_len": int(starts.diff().max()),
        "max_seq_len": int(batch.seq_lens.max()),
        "block_table_tensor": batch.block_table,
        "slot_mapping": batch.slot_mapping,
    }
