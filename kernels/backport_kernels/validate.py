"""Argument checks. A failed one raises ValueError, naming the argument and what was expected."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
INDICES = (torch.int32, torch.int64)
FLAGS = (torch.bool,)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def tensor(name: str, value: Tensor, shape: Sequence[int | None], dtypes: Sequence[torch.dtype]) -> None:
    """Checks the dtype and the shape, in which None stands for any size."""
    typed(name, value, dtypes)
    if value.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, value.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must have shape [{wanted}], not {list(value.shape)}")


def typed(name: str, value: Tensor, dtypes: Sequence[torch.dtype]) -> None:
    if not isinstance(value, Tensor):
        raise ValueError(f"{name} must be a tensor, not {type(value).__name__}")
    if value.dtype not in dtypes:
        raise ValueError(f"{name} must be {' or '.join(map(str, dtypes))}, not {value.dtype}")


def dense_rows(**tensors: Tensor | None) -> None:
    """Checks that the last dimension has stride 1. Every other dimension may be strided."""
    for name, value in tensors.items():
        if value is not None and value.numel() and value.shape[-1] > 1 and value.stride(-1) != 1:
            raise ValueError(f"the last dimension of {name} must be contiguous, and has stride {value.stride(-1)}")


def one_device(**tensors: Tensor | None) -> None:
    devices = {name: value.device for name, value in tensors.items() if value is not None}
    if len(set(devices.values())) > 1:
        places = ", ".join(f"{name} is on {device}" for name, device in devices.items())
        raise ValueError(f"the tensors must be on one device: {places}")


def at_least(minimum: int, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < minimum:
            raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}")


def scales(**values: float) -> None:
    """Checks that each scale is far enough inside float32 for its reciprocal and its remainders to be exact."""
    for name, value in values.items():
        if not isinstance(value, int | float) or not 1e-20 <= value <= 1e20:
            raise ValueError(f"{name} must be a number between 1e-20 and 1e20, not {value!r}")


def requests(query_start_loc: Tensor) -> int:
    """Checks the running sums of the query lengths, and returns the number of requests."""
    tensor("query_start_loc", query_start_loc, [None], INDICES)
    dense_rows(query_start_loc=query_start_loc)
    require(len(query_start_loc) >= 2, "query_start_loc must have at least two entries: one more than the requests")
    return len(query_start_loc) - 1


def output(out: Tensor | None, like: Tensor) -> Tensor:
    """The caller's buffer for a result of the shape and dtype of `like`, or a new one of zeros."""
    if out is None:
        return like.new_zeros(like.shape)
    tensor("out", out, like.shape, [like.dtype])
    dense_rows(out=out)
    one_device(out=out, input=like)
    return out


# The checks below read tensors, which waits for the device. References make them, and kernels cannot.


def spans(query_start_loc: Tensor, num_tokens: int | None = None) -> list[tuple[int, int]]:
    """Each request's first token and the one after its last."""
    starts = query_start_loc.tolist()
    pairs = list(pairwise(starts))
    require(starts[0] == 0 and all(a <= b for a, b in pairs), "query_start_loc must start at 0 and never decrease")
    if num_tokens is not None:
        require(starts[-1] <= num_tokens, f"query_start_loc ends at {starts[-1]}, beyond the {num_tokens} tokens")
    return pairs


def within(name: str, indices: Sequence[int], size: int) -> None:
    for index in indices:
        require(0 <= index < size, f"{name} holds {index}, outside [0, {size})")


def destinations(name: str, indices: Sequence[int], size: int) -> None:
    """Checks indices that are written to: two writers of one place would race in a kernel."""
    within(name, indices, size)
    require(len(set(indices)) == len(indices), f"{name} names a slot twice")
