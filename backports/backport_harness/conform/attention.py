"""Paged attention: over a float16 cache, over an FP8 cache, and with the query in FP8 too."""

from __future__ import annotations

from functools import partial
from random import Random
from typing import Any

import torch

from backport_harness.conform.model import Case, Differs, Operation, bridged, close, int32, on_device, running_sums
from backport_harness.fork import Fork
from backport_kernels.fp8.reference import encode
from backport_kernels.paged_attention.reference import paged_attention
from backport_kernels.sample import uniform

_K_SCALE, _V_SCALE = 0.005, 0.02
_LEAST = {"new": 1, "kv_heads": 1, "group": 1}
_BLOCK_SIZE, _SPARE_COLUMNS = 16, 16


def _case(requests: list[tuple[int, int]], kv_heads: int, group: int, wide: bool, split: bool) -> Case:
    rows = [{"new": new, "context": context} for new, context in requests]
    return {"requests": rows, "kv_heads": kv_heads, "group": group, "wide_heads": wide, "split": split}


def _generate(random: Random) -> Case:
    lengths = random.choice([[1], [1, 2, 7]])
    requests = [(random.choice(lengths), random.choice([0, 5, 15, 37])) for _ in range(random.randint(1, 3))]
    return _case(requests, random.choice([1, 2]), random.choice([1, 2, 3]), random.random() < 0.3, lengths == [1])


def _check(fp8_cache: bool, fp8_query: bool, fork: Fork, case: Case) -> None:
    """`split` lets the fork divide a sequence among programs, if it has such a path."""
    theirs, rows = bridged(fork, "attention", "paged_attention"), case["requests"]
    starts, lengths = running_sums(rows), int32([row["new"] + row["context"] for row in rows])
    columns, size = -(-int(lengths.max()) // _BLOCK_SIZE), 80 if case["wide_heads"] else 32
    table = torch.arange(len(rows) * columns, 0, -1, dtype=torch.int32).view(-1, columns)
    keys, values = (uniform(seed, table.numel() + 1, _BLOCK_SIZE, case["kv_heads"], size).half() for seed in (7, 999))
    # An engine's table has room for the longest sequence, and kernels look up whole tiles of it.
    table = torch.nn.functional.pad(table, (0, _SPARE_COLUMNS))
    q = uniform(13, int(starts[-1]), case["kv_heads"] * case["group"], size).half()
    name = "auto"
    scales: dict[str, Any] = {}
    if fp8_cache:
        name, scales = "fp8_e4m3", {"k_scale": _K_SCALE, "v_scale": _V_SCALE}
        keys, values = encode(keys, name, _K_SCALE), encode(values, name, _V_SCALE)
    fork_rounds_query = fp8_cache and getattr(fork.bridge("attention"), "MULTIPLIES_IN_FP8", False)
    if fp8_query:
        q = encode(q, name)
    elif fork_rounds_query:
        # FP8 holds this query exactly, so the fork's rounding changes nothing.
        q = encode(q, name).half()
    batch = (keys, values, table, starts, lengths)
    reference = partial(paged_attention, q.half(), *batch, name, sm_scale=size**-0.5)
    wanted = reference(**scales)
    got = theirs(fork, *on_device(fork, q, *batch), name, sm_scale=size**-0.5, split=case["split"], **scales)
    try:
        # Products in FP8 round the softmax weights too: by up to 1/16, on values of up to 2.
        close("the output", got, wanted, 0.15 if fp8_query or fork_rounds_query else 0.01)
    except Differs as difference:
        if scales and got.shape == wanted.shape and torch.allclose(got.cpu(), reference(), rtol=0.1, atol=1):
            raise Differs(f"the K and V scales are dropped; {difference}") from None
        raise


_FIXED = [
    _case([(1, 5)], 1, 2, False, False),
    _case([(1, 40), (1, 0)], 1, 2, False, True),
    _case([(1, 17), (6, 13)], 2, 2, False, False),
    # Each half of these decodes spans two tiles of 64 positions, so a kernel has to rescale what it has summed.
    # An engine may have one decode kernel for query heads that share a KV head, and another for those that do not.
    _case([(1, 250), (1, 20)], 3, 1, True, True),
    _case([(1, 250)], 2, 2, True, True),
    # The new tokens span two tiles of 128, and so does the context.
    _case([(135, 135)], 1, 1, True, False),
    # The query heads of each KV head fill one tile of 16 and part of a second.
    _case([(1, 5)], 2, 17, False, False),
]
_KINDS = {"attention": (False, False), "attention-fp8": (True, False), "attention-fp8-query": (True, True)}

OPERATIONS = [Operation(name, partial(_check, *kind), _FIXED, _generate, _LEAST) for name, kind in _KINDS.items()]
