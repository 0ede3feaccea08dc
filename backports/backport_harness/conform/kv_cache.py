"""The names of cache formats, the FP8 codec, and the quantising stores."""

from __future__ import annotations

from functools import partial
from random import Random

import torch
from torch import Tensor

from backport_harness.conform.model import (
    Case,
    Differs,
    Operation,
    bridged,
    close,
    on_device,
    require_none,
    same,
    validated,
)
from backport_harness.fork import Fork
from backport_kernels.cache_dtype import FP8, fp8_dtype, is_quantized, parse_cache_dtype
from backport_kernels.kv_store import reference
from backport_kernels.sample import uniform

_UNWRITTEN = 0x2B
_CACHES = ("the key cache", "the value cache")
_LEAST = {"slots": -1, "block_size": 1, "heads": 1, "head_size": 1}
# A GPU's division is approximate, so a value this near to a tie may go either way.
_NUDGES = (1.0, 1 - 1e-6, 1 + 1e-6)


def _check_name(fork: Fork, case: Case) -> None:
    """Engines keep every quantised cache as bytes, of whichever type."""
    theirs, name = bridged(fork, "cache_dtype", "parse"), case["name"]
    with validated():
        dtype, quantized = parse_cache_dtype(name, torch.float16), is_quantized(name)
    their_dtype, their_answer = theirs(fork, name, torch.float16)
    same(f"whether {name} is quantised", their_answer, quantized)
    same(f"the storage of {name}", *(f"{kind.itemsize} byte" if quantized else kind for kind in (their_dtype, dtype)))


def _check_codec(fork: Fork, case: Case) -> None:
    """Through the store: each code's value, the tie above it, and a value to each side of that, with both signs."""
    ladder = torch.cat([torch.arange(127, dtype=torch.uint8).view(torch.float8_e4m3fn).float(), torch.tensor([1000.0])])
    low, high = (ladder[(torch.tensor(case["codes"]) + step).clamp(max=127)] for step in (0, 1))
    values = torch.stack([low.lerp(high, share) for share in (0, 0.49, 0.5, 0.51)], dim=1)[:, None]
    slots = torch.arange(len(values))
    _compare_fp8(fork, "fp8_e4m3", values, -values, slots, (1, len(values), 1, 4), (1.0, 1.0), (1.0,))


def _generate_store(random: Random) -> Case:
    slots = [-1 if random.random() < 0.2 else slot for slot in random.sample(range(20), random.randint(1, 6))]
    sizes = {"heads": random.choice([1, 2, 3]), "head_size": random.choice([16, 20, 128])}
    return {"slots": slots, "block_size": random.choice([3, 4, 16]), **sizes}


def _tokens(case: Case) -> tuple[Tensor, Tensor, Tensor, tuple[int, ...]]:
    """The cache's last slot stays unused, so that a -1 which wraps round is seen."""
    head, slots = (case["heads"], case["head_size"]), torch.tensor(case["slots"])
    shape = ((int(slots.max()) + 1) // case["block_size"] + 1, case["block_size"], *head)
    return uniform(11, len(slots), *head), uniform(2222, len(slots), *head), slots, shape


def _check_fp8(name: str, fork: Fork, case: Case) -> None:
    _compare_fp8(fork, name, *_tokens(case), (0.011, 0.3), _NUDGES)


def _compare_fp8(
    fork: Fork,
    name: str,
    key: Tensor,
    value: Tensor,
    slots: Tensor,
    shape: tuple[int, ...],
    scales: tuple[float, float],
    nudges: tuple[float, ...],
) -> None:
    def stored(kind: str, nudge: float) -> Tensor:
        caches = torch.full((2, *shape), _UNWRITTEN, dtype=torch.uint8)
        with validated():
            keys, values = caches.view(fp8_dtype(kind))
            reference.store_fp8(key, value, keys, values, slots, kind, scales[0] * nudge, scales[1] * nudge)
        return caches

    def wrong(kind: str) -> Tensor:
        return torch.stack([got != stored(kind, nudge) for nudge in nudges]).all(0)

    theirs, wanted = bridged(fork, "kv_store", "store_fp8"), stored(name, 1)
    caches = [torch.full(shape, _UNWRITTEN, dtype=torch.uint8, device=fork.device) for _ in _CACHES]
    theirs(fork, *on_device(fork, key, value), *caches, *on_device(fork, slots), name, *scales)
    got = torch.stack(caches).cpu()
    other = "fp8_e4m3" if fp8_dtype(name) == FP8[1] else "fp8_e5m2"
    if wrong(name).any() and not wrong(other).any():
        raise Differs(f"asked for {name}, the store writes the bytes of {other}")
    for cache, *compared in zip(_CACHES, wrong(name), got, wanted, strict=True):
        require_none(f"the bytes of {cache}", *compared)


def _check_int8(fork: Fork, case: Case) -> None:
    theirs = bridged(fork, "kv_store", "store_per_token_head")
    key, value, slots, shape = _tokens(case)
    keys, values = torch.full((2, *shape), _UNWRITTEN, dtype=torch.int8)
    arguments = (key, value, keys, values, torch.zeros(shape[:3]), torch.zeros(shape[:3]), slots)
    copies = on_device(fork, *arguments)
    with validated():
        reference.store_int8(*arguments)
    theirs(fork, *copies)
    for index, cache in enumerate(_CACHES):
        rows, wanted, scales = arguments[index:6:2]
        close(f"the scales of {cache}", copies[4 + index], scales, 1e-7)
        exact = wanted.float().flatten(0, 1)
        exact[slots[slots >= 0]] = rows[slots >= 0] / scales.flatten(0, 1)[slots[slots >= 0], :, None]
        got = copies[2 + index].cpu()
        require_none(f"the codes of {cache}", (got - exact.view(shape)).abs() > 0.501, got, wanted)


_NAMES = [{"name": name} for name in ("auto", "bfloat16", "fp8", "fp8_e4m3", "fp8_e5m2")]
_CODES = [{"codes": list(range(first, min(first + 16, 127)))} for first in range(0, 127, 16)]
_STORES = [
    {"slots": [0, 5, 2, 7, 1], "block_size": 4, "heads": 2, "head_size": 16},
    {"slots": [0, -1, 2], "block_size": 4, "heads": 2, "head_size": 16},
    # This token has more values than a tile of 2,048 holds.
    {"slots": [1], "block_size": 4, "heads": 9, "head_size": 256},
]

OPERATIONS = [
    Operation("cache-dtype", _check_name, _NAMES),
    Operation("fp8-codec", _check_codec, _CODES),
    Operation("store-e4m3", partial(_check_fp8, "fp8_e4m3"), _STORES, _generate_store, _LEAST),
    Operation("store-e5m2", partial(_check_fp8, "fp8_e5m2"), _STORES, _generate_store, _LEAST),
    Operation("store-int8", _check_int8, _STORES, _generate_store, _LEAST),
]
