"""The fork's short convolution, whose scatter saves the prefix checkpoints."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from backport_harness import Fork
from backport_harness.props import as_on_a_gpu, ignore, without_constructor
from backport_kernels.track.inputs import Rows

from .track import Runner

_LAYER = "sglang.srt.models.inkling_common.sconv"
_BACKEND = "sglang.srt.layers.attention.linear.inkling_sconv_backend"
_SCATTER = f"{_LAYER}:fused_gather_scatter_to_sconv_cache"


def has_scatter(fork: Fork) -> bool:
    return fork.has(_SCATTER)


def scatter(fork: Fork, pool: Tensor, x: Tensor, positions: Tensor, mask: Tensor, indices: Tensor) -> None:
    """Has the arguments of `backport_kernels.track.reference.scatter`."""
    fork.get(_SCATTER)(x, pool, positions, mask, indices)


class Layer:
    """The real layer behind the real runner, with no activation and no residual.

    It works in place on `pool` [slots, width - 1, channels]. A request's working slot is its pool index, and slot 0 is
    the dummy. `weight` is [channels, width].
    """

    def __init__(self, fork: Fork, weight: Tensor, pool: Tensor, *, requests: int, tokens: int, chunk: int) -> None:
        self.fork = fork
        self._module = fork.get(_LAYER)
        self._layer = without_constructor(
            fork,
            self._module.ShortConvolution,
            weight=weight.unsqueeze(1),
            kernel_size=(weight.shape[1],),
            sconv_type=SimpleNamespace(value=0),
            layer_id=0,
            activation=None,
            use_residual=False,
        )
        slots = _request_pool(pool, requests)
        # Until 0.5.16 the layer finds its own window positions, inside the graph.
        has_backend = hasattr(self._module, "get_attn_backend")
        self._backend = _backend(fork, slots, pool, tokens, chunk) if has_backend else None
        self._context = {
            "get_attn_backend": self._backend,
            "get_req_to_token_pool": slots,
            "get_server_args": SimpleNamespace(mamba_cache_chunk_size=chunk),
        }
        with as_on_a_gpu(self.fork):
            self.runner = Runner(fork, requests, tokens, attention=self._backend)
        self._captured_metadata = self._backend and self._backend.sconv_metadata

    def load(self, live: Rows) -> None:
        """What happens before a replay."""
        with as_on_a_gpu(self.fork):
            self.runner.load(live)

    def forward(self, x: Tensor) -> Tensor:
        """What the graph holds: the layer on `x` [tokens, channels], with the batch and metadata of capture time."""
        if self._backend:
            self._backend.sconv_metadata = self._captured_metadata
        with as_on_a_gpu(self.fork), _answering(self.fork, self._module, self._context):
            out: Tensor = self._layer.forward(x, self.runner.captured.positions, self.runner.captured)
        return out


def _request_pool(pool: Tensor, requests: int) -> Any:
    mapping = torch.arange(len(pool), dtype=torch.int32, device=pool.device)
    return SimpleNamespace(
        size=requests,
        mamba_v2p_table=None,
        req_index_to_mamba_index_mapping=mapping,
        get_mamba_indices=lambda rows: mapping[rows],
        translate_mamba_indices=lambda slots: slots,
        mamba2_layer_index=lambda layer: 0,
        mamba2_layer_cache=lambda layer: SimpleNamespace(conv=[pool]),
    )


def _backend(fork: Fork, slots: Any, pool: Tensor, tokens: int, chunk: int) -> Any:
    module = fork.get(_BACKEND)
    backend = without_constructor(
        fork,
        module.InklingShortConvAttnBackend,
        device=fork.device,
        req_to_token_pool=slots,
        conv_state_len=pool.shape[1],
        mamba_cache_chunk_size=chunk,
        state_layer=lambda layer: SimpleNamespace(view_layer_id=0),
        resolve_prefill_shared_read_ends=ignore,
        _mamba_cache=SimpleNamespace(conv=[pool[None]]),
        _slot_gather_recordable=True,
        _state_ids=SimpleNamespace(read_v2p=None),
        _request_source_needs=lambda: (False, False, False),
    )
    graphs = SimpleNamespace(decode=SimpleNamespace(bs=[], max_bs=0), prefill=SimpleNamespace(bs=[tokens]))
    settings = {
        "get_exec": SimpleNamespace(graph=SimpleNamespace(cuda_graph_config=graphs)),
        "get_spec": SimpleNamespace(speculative_num_draft_tokens=None),
        "get_server_args": SimpleNamespace(cuda_graph_config=graphs, speculative_num_draft_tokens=None),
    }
    with _answering(fork, module, settings):
        backend._alloc_graph_buffers()
    return backend


@contextlib.contextmanager
def _answering(fork: Fork, module: Any, answers: dict[str, Any]) -> Iterator[None]:
    """Makes each of these getters that the module uses give its answer."""
    with contextlib.ExitStack() as stack:
        for name in filter(functools.partial(hasattr, module), answers):
            getter = functools.partial(answers.get, name)
            stack.enter_context(fork.substitute(module, name, getter, because="answers for a server"))
        yield
