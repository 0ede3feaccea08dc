"""The QSA metadata builders."""

from __future__ import annotations

from functools import partial
from random import Random

import torch

from backport_harness.conform.model import Case, Invalid, Operation, close, int32, on_device, running_sums, validated
from backport_harness.fork import Fork
from backport_kernels.qsa.inputs import Layout
from backport_kernels.qsa.reference import build_metadata


def _case(requests: list[tuple[int, int]], padding: int, spare: int, block: int, ratio: int, ring: int) -> Case:
    rows = [{"new": new, "context": context} for new, context in requests]
    sizes = {"block_size": block, "compress_ratio": ratio, "ring": ring}
    return {"requests": rows, "padding_requests": padding, "spare_tokens": spare, **sizes}


def _generate(random: Random) -> Case:
    requests = [(random.choice([1, 1, 2, 7, 70]), random.randrange(40)) for _ in range(random.choice([1, 2, 5]))]
    if random.random() < 0.3:
        requests.insert(random.randint(1, len(requests)), (0, 0))
    padding, spare = random.choice([(0, 0), (0, 3), (2, 0)])
    ratio, ring = random.choice([(1, 0), (2, 0), (4, 0), (1, 4), (1, 5)])
    return _case(requests, padding, spare, random.choice([3, 4, 64]), ratio, ring)


def _check(backend: str, fork: Fork, case: Case) -> None:
    """Padding requests have a token each, past the real ones. Spare tokens belong to no request."""
    bridge = fork.bridge("qsa")
    live, padding = case["requests"], case["padding_requests"]
    tokens = sum(row["new"] for row in live) + case["spare_tokens"]
    if not tokens or (padding and case["spare_tokens"]):
        raise Invalid("a batch needs a token, and is padded with requests or with spare tokens")
    lengths = int32([row["new"] + row["context"] for row in live] + [0] * padding)
    columns = int(lengths.max()) // case["block_size"] + 1
    table = torch.arange(len(lengths) * columns, 0, -1, dtype=torch.int32).view(-1, columns)
    table[len(live) :] = 0
    inputs = (running_sums([*live, *[{"new": 1}] * padding]), lengths, table, torch.arange(100, 100 + tokens))
    with validated():
        layout = Layout(case["block_size"], case["compress_ratio"], case["ring"])
        ratio = layout.compress_ratio
        capacity = (tokens + (ratio - 1) * len(lengths)) // ratio if layout.rule == "compressed" else 0
        wanted = build_metadata(*inputs, tokens, layout, work_capacity=capacity)
    builder = bridge.Builder(fork, backend, bridge.Batch(*on_device(fork, *inputs), tokens), layout, capacity)
    for name, got in builder.build().items():
        close(name, got, getattr(wanted, name))
    for buffer in builder.buffers:
        buffer.check()


_FIXED = [_case([(4, 7)], padding, 0, 4, ratio, ring) for padding in (0, 3) for ratio, ring in ((1, 0), (2, 0), (1, 4))]
OPERATIONS = [
    Operation(f"qsa-{backend}", partial(_check, backend), _FIXED, _generate, {"block_size": 1, "compress_ratio": 1})
    for backend in ("torch", "triton")
]
