"""Output buffers that show a stray or a missing write on any device."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from backport_harness.errors import OutOfBounds

_POISON = 0xA5
_GUARD_BYTES = 256


class Guarded:
    """`tensor` lies between two guards in one allocation, and starts out filled with the same poison as they."""

    def __init__(self, shape: Sequence[int], dtype: torch.dtype, device: str, name: str = "the output") -> None:
        self.name = name
        size = math.prod(shape) * dtype.itemsize
        self._bytes = torch.full((size + 2 * _GUARD_BYTES,), _POISON, dtype=torch.uint8, device=device)
        self.tensor = self._bytes[_GUARD_BYTES:-_GUARD_BYTES].view(dtype).view(*shape)

    def poison(self) -> None:
        """Forget what was written, so that the next run has to write it again."""
        self._bytes[_GUARD_BYTES:-_GUARD_BYTES] = _POISON

    def check(self) -> None:
        for side, guard in (("before", self._bytes[:_GUARD_BYTES]), ("after", self._bytes[-_GUARD_BYTES:])):
            if changed := int((guard != _POISON).sum()):
                raise OutOfBounds(f"{changed} bytes of the guard {side} {self.name} were overwritten")
