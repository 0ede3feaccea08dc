"""What SGLang needs from packages that an unbuilt tree comes without."""

from __future__ import annotations

from backport_harness import Fork
from backport_harness.props import supply_rearrange


def prepare(fork: Fork) -> None:
    supply_rearrange(fork)
    fork.preset(
        "sglang.srt.mem_cache.memory_pool:can_use_store_cache",
        lambda *sizes: False,
        because="false, so that the KV pool stores with Torch and compiles no native kernel",
    )
