"""What the Triton kernels share: where they can run, and how a program finds its request."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from backport_kernels import validate

jit: Callable[[Callable[..., Any]], Any] = triton.jit

# Triton chooses between compiling and interpreting when a kernel is defined, so later changes do not count.
INTERPRETED: bool = triton.knobs.runtime.interpret

_WIDEST_SCAN = tl.constexpr(256)


def launch(kernel: Any, grid: tuple[int, ...], first: Tensor, /, *arguments: object, **options: object) -> None:
    """Runs a kernel on the device of its first argument. An empty grid does nothing."""
    validate.require(
        first.is_cuda or INTERPRETED,
        f"a Triton kernel cannot run on {first.device}: use CUDA tensors, the reference, "
        "or TRITON_INTERPRET=1 set before Triton is imported",
    )
    if all(grid):
        with torch.cuda.device(first.device) if first.is_cuda else nullcontext():
            kernel[grid](first, *arguments, **options)


def capability(tensor: Tensor) -> tuple[int, int]:
    """The compute capability that kernels are compiled for: (0, 0) in the interpreter."""
    return torch.cuda.get_device_capability(tensor.device) if tensor.is_cuda and not INTERPRETED else (0, 0)


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)


def power_of_two(size: int) -> int:
    """The smallest power of two that is at least `size`."""
    return 1 << max(size - 1, 0).bit_length()


def scan_width(requests: int) -> int:
    """How many requests a program looks at in one step."""
    return min(power_of_two(requests), int(_WIDEST_SCAN))


def count_tiles(tokens: int, requests: int, size: int) -> int:
    """The grid for `find_tile`: enough tiles however the tokens are divided among the requests."""
    return (tokens + requests * (size - 1)) // size


@jit
def find_tile(
    query_start_loc: tl.tensor, requests: tl.tensor, tile: tl.tensor, SIZE: tl.constexpr, SCAN: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The request of a tile of SIZE tokens, its span, and the tile's first token: past the span if it is spare.

    Request r owns the tiles from `count_tiles(query_start_loc[r], r, SIZE)` on. That needs no table from the host, so a
    captured graph stays right when the lengths change.
    """
    request = 0
    # A narrower scan covers every request in one step. Told so, the compiler makes no loop.
    for base in range(1, requests if SCAN == _WIDEST_SCAN else 2, SCAN):
        rows = base + tl.arange(0, SCAN)
        starts = tl.load(query_start_loc + rows, mask=rows < requests, other=0).to(tl.int32)
        request += tl.sum(((rows < requests) & ((starts + rows * (SIZE - 1)) // SIZE <= tile)).to(tl.int32))
    start = tl.maximum(tl.load(query_start_loc + request).to(tl.int32), 0)
    end = tl.load(query_start_loc + request + 1).to(tl.int32)
    first = start + tl.maximum(tile - (start + request * (SIZE - 1)) // SIZE, 0) * SIZE
    return request, start, end, first


@jit
def only_if(condition: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """A scalar condition and a mask. The interpreter makes integers of `condition & mask`, and then refuses them."""
    return tl.where(condition, mask, False)


@jit
def floor_div(total: tl.tensor, size: tl.tensor) -> tl.tensor:
    """Python's division by a positive size. Triton's rounds towards zero."""
    return tl.where(total < 0, total - (size - 1), total) // size
