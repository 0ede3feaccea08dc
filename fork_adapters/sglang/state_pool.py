"""The fork's pool of recurrent state, which restores a cached prefix by copying its slot."""

from __future__ import annotations

from types import SimpleNamespace

from torch import Tensor

from backport_harness import Fork
from backport_harness.props import without_constructor


def restore(fork: Fork, pool: Tensor, checkpoints: Tensor, slots: Tensor) -> None:
    """Has the arguments of `backport_kernels.track.reference.restore`, without misses. The model has one layer."""
    cache = SimpleNamespace(conv=[pool[None]], temporal=pool.new_zeros(1, len(pool), 1))
    real = fork.get("sglang.srt.mem_cache.memory_pool:MambaPool")
    without_constructor(fork, real, mamba_cache=cache, _slot_siblings=()).copy_from(checkpoints, slots)
