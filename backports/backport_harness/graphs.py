"""CUDA graph capture and replay, and its imitation on a CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

from backport_harness.fork import Fork

T = TypeVar("T")


def capture(fork: Fork, step: Callable[[], T], *, allocates: bool = True) -> Callable[[], T]:
    """Run `step` once to warm up, capture it, and return a function that replays it and gives its result.

    Inputs have to be changed in place between replays. Pass `allocates=False` for a step that creates no tensor on
    the device: only such a step can be captured under the sanitizer, which turns the caching allocator off.
    """
    step()
    if fork.device != "cuda":
        fork.not_tested("CUDA graph capture: a replay is imitated by calling the code again on the same buffers")
        return step
    torch.cuda.synchronize()
    if fork.settings.sanitize and allocates:
        fork.not_tested("CUDA graph capture of code that allocates: it needs the allocator that --sanitize turns off")
        return step
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> T:
        graph.replay()
        torch.cuda.synchronize()
        return result

    return replay
