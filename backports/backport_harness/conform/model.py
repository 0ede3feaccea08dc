"""An operation, its cases, and the comparisons that all operations share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import Any

import torch
from torch import Tensor

from backport_harness.errors import Absent
from backport_harness.fork import Fork

Case = dict[str, Any]
"""Plain JSON: sizes, flags, and lists of rows. The tensors' contents follow from them, the same on every machine."""


class Differs(AssertionError):
    """The fork's result is not the reference's."""


class Invalid(Exception):
    """The case is no input of the operation."""


@dataclass(frozen=True)
class Operation:
    """`check` raises Differs. `least` gives the smallest value of a case's numbers by their keys; the default is 0."""

    name: str
    check: Callable[[Fork, Case], None]
    fixed: Sequence[Case]
    generate: Callable[[Random], Case] | None = None
    least: Mapping[str, int] = field(default_factory=dict)


@contextlib.contextmanager
def validated() -> Iterator[None]:
    """Around a call of a reference, whose refusal is no fault of the fork's."""
    try:
        yield
    except ValueError as refusal:
        raise Invalid(str(refusal)) from None


def bridged(fork: Fork, module: str, name: str) -> Any:
    if (found := getattr(fork.bridge(module), name, None)) is None:
        raise Absent(f"the adapter's bridge {module}.py has no {name}")
    return found


def on_device(fork: Fork, *tensors: Tensor) -> list[Tensor]:
    """Copies, since the reference gets the originals."""
    return [tensor.to(fork.device, copy=True) for tensor in tensors]


def int32(values: Sequence[Any]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def running_sums(rows: Sequence[Case]) -> Tensor:
    return int32(list(accumulate((row["new"] for row in rows), initial=0)))


def same(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise Differs(f"{what}: {got}, and the reference has {wanted}")


def close(what: str, got: Tensor, wanted: Tensor, tolerance: float = 0) -> None:
    same(f"the shape of {what}", list(got.shape), list(wanted.shape))
    got = got.cpu()
    require_none(what, ~((got.double() - wanted.double()).abs() <= tolerance), got, wanted)


def require_none(what: str, wrong: Tensor, got: Tensor, wanted: Tensor) -> None:
    """Names the worst of the wrong values."""
    if not wrong.any():
        return
    errors = (got.double() - wanted.double()).abs().nan_to_num(torch.inf).masked_fill(~wrong, -1)
    place = tuple(int(index) for index in torch.unravel_index(errors.argmax(), errors.shape))
    count = f"{int(wrong.sum())} of {wrong.numel()} values"
    raise Differs(f"{what}: {count} differ; {list(place)} is {got[place]:g}, and the reference has {wanted[place]:g}")
