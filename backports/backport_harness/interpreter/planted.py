"""Kernels with known faults. Hooks that miss them would let a fork's faults through too."""

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl

from backport_harness.errors import HarnessFault, OutOfBounds


@triton.jit  # type: ignore[untyped-decorator]
def _copy(source: Any, target: Any, reads: Any, writes: Any) -> None:
    lanes = tl.arange(0, 4)
    tl.store(target + lanes, tl.load(source + lanes, mask=lanes < reads, other=0), mask=lanes < writes)


@triton.jit  # type: ignore[untyped-decorator]
def _square(source: Any, target: Any) -> None:
    cells = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    matrix = tl.load(source + cells)
    tl.store(target + cells, tl.dot(matrix, matrix))


def prove_hooks() -> None:
    # The two halves touch, so each stray access lands inside the other argument.
    first, second = torch.arange(6).view(2, 3)
    _copy[(1,)](first, second, 3, 3)
    _require(second.tolist() == [0, 1, 2], "a copy within bounds went wrong")
    _require_stray("1 invalid 8-byte read", first, second, 4, 3)
    _require_stray("1 invalid 8-byte write", second, first, 3, 4)
    _require(second.tolist() == [0, 1, 2], "a stray write was carried out")

    rounded = torch.zeros(4, dtype=torch.float8_e4m3fn)
    _copy[(1,)](torch.tensor([1.97, 31.5, 1.0625, 1000.0]), rounded, 4, 4)
    _require(rounded.float().tolist() == [2, 32, 1, 448], "FP8 values are rounded wrongly")

    product = torch.zeros(16, 16)
    _square[(1,)](torch.full((16, 16), 1.5, dtype=torch.bfloat16), product)
    _require(bool((product == 36).all()), "a bfloat16 product is wrong")


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise HarnessFault(complaint)


def _require_stray(expected: str, *arguments: object) -> None:
    try:
        _copy[(1,)](*arguments)
    except OutOfBounds as error:
        _require(str(error).startswith(expected), f"{expected} was reported as {error}")
    else:
        raise HarnessFault(f"{expected} went unnoticed")
