"""Lets a torchvision that was built for CUDA be imported beside a CPU build of torch.

Its compiled operators then fail to load, which it tolerates, except that it registers shape functions for two of them.
A stand-in for all of torchvision would not do, because transformers needs its Python part.
"""

from __future__ import annotations

import functools
import sys
from typing import NoReturn

from backport_harness.unbuilt.notes import NOTES

_REGISTERS_SHAPES = "torchvision._meta_registrations"
_OPERATORS = ("nms", "qnms")
_SIGNATURE = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"


class _TorchvisionOperators:
    """An import hook that finds nothing. It declares the operators just before they are needed."""

    def __init__(self) -> None:
        self.library: object = None  # The operators last only as long as this does.

    def find_spec(self, name: str, *arguments: object, **keywords: object) -> None:
        if name != _REGISTERS_SHAPES:
            return
        torch = sys.modules["torch"]
        if absent := [operator for operator in _OPERATORS if not hasattr(torch.ops.torchvision, operator)]:
            self.library = library = torch.library.Library("torchvision", "FRAGMENT")
            for operator in absent:
                library.define(operator + _SIGNATURE)
                library.impl(operator, functools.partial(_refuse, f"torchvision.ops.{operator}"), "CPU")


def _refuse(name: str, *arguments: object) -> NoReturn:
    raise NOTES.refuse(name)


_HOOK = _TorchvisionOperators()


def prepare_libraries() -> None:
    if _HOOK not in sys.meta_path:
        sys.meta_path.insert(0, _HOOK)
