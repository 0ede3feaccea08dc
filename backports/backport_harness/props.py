"""What bridges put around a fork's code so that it runs outside its engine. Every use is reported."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import torch
from torch import Tensor

from backport_harness.errors import HarnessFault
from backport_harness.fork import Fork


def without_constructor(fork: Fork, real: type, **given: object) -> Any:
    """An instance with these attributes. Any other that a constructor names is None, which turns its feature off."""
    constructors = (getattr(vars(base).get("__init__"), "__code__", None) for base in real.__mro__)
    known = {name for code in constructors if code for name in code.co_names}

    def switched_off(_: object, name: str) -> None:
        if name not in known:
            raise AttributeError(f"the bridge gives {real.__name__} no attribute {name!r}")

    fork.substituted(f"{real.__name__}: built without its constructor, with its optional features off")
    instance: Any = object.__new__(type(real.__name__, (real,), {"__getattr__": switched_off}))
    vars(instance).update(given)
    return instance


def ignore(*arguments: object, **keywords: object) -> None:
    """Takes the place of a collaborator that has no part in the operation."""


def as_on_a_gpu(fork: Fork) -> contextlib.AbstractContextManager[None]:
    """Makes tensors say that they are on a GPU, for launchers that refuse any other."""
    if fork.device == "cuda":
        return contextlib.nullcontext()
    because = "true, so that launchers hand their tensors to the interpreter"
    return fork.substitute(Tensor, "is_cuda", property(lambda _: True), because=because)


def supply_rearrange(fork: Fork) -> None:
    """Stands in for `einops.rearrange` where einops is not installed."""
    fork.stand_in("einops", because="splits and merges axes", rearrange=rearrange)


def rearrange(tensor: Tensor, pattern: str, **sizes: int) -> Tensor:
    """Only patterns that keep the order of the axes, which makes them a reshape."""
    before, after = (_groups(side) for side in pattern.split("->"))
    order = [[axis for group in side for axis in group] for side in (before, after)]
    if "..." in pattern or order[0] != order[1]:
        raise HarnessFault(f"install einops: its stand-in cannot rearrange {pattern!r}")
    for group, size in zip(before, tensor.shape, strict=True):
        given = torch.Size(sizes.get(axis, 1) for axis in group).numel()
        sizes = dict.fromkeys(group, size // given) | sizes
    return tensor.reshape([torch.Size(sizes[axis] for axis in group).numel() for group in after])


def _groups(side: str) -> list[list[str]]:
    return [re.findall(r"[A-Za-z_]\w*", group) for group in re.findall(r"\(.*?\)|\S+", side)]
