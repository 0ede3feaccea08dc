"""What vLLM finds out about its machine at import, answered for a tree that was never built."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import torch

from backport_harness import Fork

# Recent enough for every kernel that refuses older cards, such as the FP8 store.
INTERPRETED_CAPABILITY = (9, 0)


def prepare(fork: Fork) -> None:
    fork.preset_lazily(
        "vllm.platforms:current_platform",
        lambda: _platform(fork),
        because="the tree's base platform, which selects no native operator",
    )
    fork.preset("vllm.triton_utils.importing:HAS_TRITON", True, because="true, whether or not there is a GPU driver")
    fork.preset("vllm.utils.torch_utils:PIN_MEMORY", fork.device == "cuda", because="true only on a GPU")
    if fork.device != "cuda":
        for package in ("vllm.third_party.flash_linear_attention.ops", "vllm.model_executor.layers.fla.ops"):
            for name in ("exp", "exp2", "log", "log2"):
                fork.preset(f"{package}.op:{name}", _late(name), because=f"tl.{name}, looked up when it is called")


def with_a_card(fork: Fork) -> contextlib.AbstractContextManager[None]:
    """For launchers that ask torch about the card."""
    if fork.device == "cuda":
        return contextlib.nullcontext()
    because = "launchers size their tiles by the card"
    return fork.substitute(torch.cuda, "get_device_capability", lambda *_: INTERPRETED_CAPABILITY, because=because)


def _late(name: str) -> Any:
    """The interpreter replaces the members of `tl` at each launch, and misses an alias that was made before."""
    return lambda value: getattr(sys.modules["triton.language"], name)(value)


def _platform(fork: Fork) -> Any:
    """It denies being a CPU or CUDA: either would swap the Triton kernels for operators of the built extension."""
    interface = fork.get("vllm.platforms.interface")
    capability = torch.cuda.get_device_capability() if fork.device == "cuda" else INTERPRETED_CAPABILITY
    members = {
        "_enum": interface.PlatformEnum.UNSPECIFIED,
        "device_name": fork.device,
        "device_type": fork.device,
        "get_device_capability": classmethod(lambda cls, device_id=0: interface.DeviceCapability(*capability)),
        "is_pin_memory_available": classmethod(lambda cls: fork.device == "cuda"),
    }
    return type("UnbuiltPlatform", (interface.Platform,), members)()
