"""The fork's prefill graph runner, which copies each batch into the static rows that a captured graph reads."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch

from backport_harness import Absent, Fork
from backport_harness.props import ignore, without_constructor
from backport_kernels.track.inputs import Rows

_EXECUTOR = "sglang.srt.model_executor"
_RUNNER = f"{_EXECUTOR}.runner.prefill_cuda_graph_runner"
_LENGTHS = Rows._fields[:6]


class Runner:
    """The real runner under the `full` backend, for a graph of `requests` rows and `tokens` tokens.

    `captured` is the batch that the graph is captured over. `attention` is the backend that the runner refreshes before
    each replay. Without `tracking` the runner has no track buffers, as when the radix cache is off.
    """

    def __init__(self, fork: Fork, requests: int, tokens: int, *, tracking: bool = True, attention: Any = None) -> None:
        real = fork.get(f"{_RUNNER}:PrefillCudaGraphRunner")
        if "_capture_req_slots" not in real.__init__.__code__.co_names:
            raise Absent("the tree's prefill runner captures no request slots")
        self.fork = fork
        self.tracking = tracking
        device = fork.device
        attention = attention or SimpleNamespace(
            init_forward_metadata_out_graph=ignore, resolve_prefill_shared_read_ends=ignore
        )
        registry = fork.get(f"{_EXECUTOR}.cuda_graph_buffer_registry:build_prefill_registry")(
            device=torch.device(device),
            max_bs=requests,
            max_num_token=tokens,
            cache_loc_dtype=torch.int64,
            enable_mamba_track=tracking,
            share_pool=False,
        )
        fields = fork.get(f"{_RUNNER}:_PREFILL_STATIC_FIELDS")
        self._runner = without_constructor(
            fork,
            real,
            device=device,
            model_runner=_model_runner(attention, tokens),
            buffer_registry=registry,
            max_bs=requests,
            max_num_tokens=tokens,
            capture_num_tokens=[tokens],
            capture_hidden_mode=fork.get(f"{_RUNNER}:CaptureHiddenMode").NULL,
            prefill_backend_name=fork.get(f"{_RUNNER}:Backend").FULL,
            mamba_track_enabled=tracking,
            tbo_plugin=SimpleNamespace(capture_one_batch_size=ignore),
            _is_full_backend=True,
            _capture_req_slots=requests,
            _full_cg_seq_lens_cpu=torch.zeros(requests, dtype=torch.int64),
            _prefill_static_buffers={name: torch.zeros(requests, dtype=torch.int64, device=device) for name in fields},
        )
        self.captured, _ = self._runner.capture_prepare(tokens)
        attention.init_forward_metadata_out_graph(self.captured, in_capture=True)

    def load(self, live: Rows) -> None:
        """Runs the real `load_batch`."""
        tokens = int(live.extend_seq_lens.sum())
        ids = torch.arange(tokens, device=self.fork.device)
        tracks = {f"mamba_{name}": getattr(live, name) for name in Rows._fields[6:] if self.tracking}
        batch = type(self.captured)(
            forward_mode=self.captured.forward_mode,
            batch_size=len(live.seq_lens),
            input_ids=ids,
            positions=ids,
            out_cache_loc=ids,
            seq_lens_sum=int(live.seq_lens.sum()),
            seq_lens_cpu=live.seq_lens.cpu(),
            extend_num_tokens=tokens,
            extend_seq_lens_cpu=live.extend_seq_lens.tolist(),
            extend_prefix_lens_cpu=live.extend_prefix_lens.tolist(),
            **{name: getattr(live, name) for name in _LENGTHS},
            **tracks,
        )
        batch.kv_loc_plan = batch.iteration_ids = SimpleNamespace(bind_replay=ignore)
        self._runner.load_batch(batch)

    def rows(self) -> Rows:
        """What a replay reads. The batch that `load_batch` returns is cut to the live rows, and would hide the rest."""
        names = (*_LENGTHS, *(f"mamba_{name}" for name in Rows._fields[6:]))
        return Rows(*(getattr(self.captured, name) for name in names))


def _model_runner(attention: Any, tokens: int) -> Any:
    """No logits, no parallelism, and no KV cache."""
    return SimpleNamespace(
        attn_backend=attention,
        model_config=SimpleNamespace(context_len=tokens),
        pp_group=SimpleNamespace(is_first_rank=True, is_last_rank=False),
        attn_tp_sequence_sharded=lambda count: False,
        prepare_dummy_forward_batch=lambda batch: batch,
        ngram_embedding_manager=SimpleNamespace(enabled=False),
        kv_index_translator=SimpleNamespace(bind_runner_slots=ignore),
        runner_ids=SimpleNamespace(bind_runner_slots=ignore),
    )
