"""Runs batches through the fork's GDN builder and layer, on slots that others have used, beside the reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from backport_harness import Fork
from backport_harness.guards import Guarded
from backport_kernels.causal_conv import reference as conv
from backport_kernels.delta_rule import reference as delta_rule
from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.sample import uniform

from .gdn import Builder, Row
from .gdn_layer import Layer, Weights

SLOTS, HEAD_SIZE, VALUE_HEADS, WIDTH = 6, 16, 2, 4
CHANNELS = (2 + VALUE_HEADS) * HEAD_SIZE
# The kernels work in float16. A state that was not cleared is off by more than 1.
TOLERANCE = 0.01


class Trial:
    """Every batch is padded to `tokens`. The buffers keep their addresses, so `forward` can be captured."""

    def __init__(self, fork: Fork, tokens: int, *, speculation: bool = False, full_graph: bool = False) -> None:
        device = fork.device
        self.builder = Builder(fork, speculation=speculation, full_graph=full_graph)
        self._weights = Weights(
            conv=(uniform(1, CHANNELS, WIDTH) / 2).half(),
            bias=(uniform(2, CHANNELS) / 4).half(),
            a_log=uniform(3, VALUE_HEADS) / 2 - 2,
            dt_bias=uniform(4, VALUE_HEADS) / 2,
        )
        self._guarded = [
            Guarded((SLOTS, WIDTH - 1, CHANNELS), torch.float16, device, "the convolution histories"),
            Guarded((SLOTS, VALUE_HEADS, HEAD_SIZE, HEAD_SIZE), torch.float32, device, "the recurrent states"),
            Guarded((tokens, VALUE_HEADS, HEAD_SIZE), torch.float16, device),
        ]
        histories, states, self._out = (guarded.tensor for guarded in self._guarded)
        self._pools = (histories.transpose(1, 2), states)
        widths = (CHANNELS, VALUE_HEADS, VALUE_HEADS)
        self._x, self._a, self._b = (torch.zeros(tokens, width, dtype=torch.float16, device=device) for width in widths)
        self._layer = Layer(fork, Weights(*(weight.to(device) for weight in self._weights)), *self._pools)
        self._steps = 0
        self.dirty()

    def dirty(self) -> None:
        """Leaves an earlier request's state in every slot."""
        for seed, pool in enumerate(self._pools, 5):
            pool.copy_(uniform(seed, *pool.shape))

    def forward(self, metadata: Any) -> None:
        self._layer.forward(metadata, self._x, self._a, self._b, self._out)

    def step(self, rows: Sequence[Row], replay: Callable[[], object] | None = None) -> set[int]:
        """Runs one batch on new inputs, asserts that its live rows are right, and returns the other slots that changed.

        As in an engine, `replay` takes the place of `forward` only for a batch without prefills.
        """
        self._steps += 1
        for seed, tensor in enumerate((self._x, self._a, self._b), 10 * self._steps):
            tensor.copy_(uniform(seed, *tensor.shape))
        self._guarded[-1].poison()
        live = [row for row in rows if row.query_len]
        expected_pools = self._snapshot()
        expected = self._reference(live, *expected_pools)

        metadata = self.builder.build(rows, len(self._out))
        if replay and not metadata.num_prefills:
            replay()
        else:
            self.forward(metadata)

        for guarded in self._guarded:
            guarded.check()
        drift = [pool - wanted for pool, wanted in zip(self._snapshot(), expected_pools, strict=True)]
        misses = torch.split(self._out[: len(expected)].cpu() - expected, [row.query_len for row in live])
        for row, miss in zip(live, misses, strict=True):
            error = float(torch.cat([miss.flatten(), *(pool[row.slot].flatten() for pool in drift)]).abs().max())
            what = "the first token does not start from an empty state" if row.seq_len == 1 else "the row is wrong"
            if not error < TOLERANCE:
                raise AssertionError(f"slot {row.slot}: {what} (off by {error:.2g})")
        others = set(range(SLOTS)) - {row.slot for row in live}
        return {slot for slot in others if any(pool[slot].any() for pool in drift)}

    def _snapshot(self) -> list[Tensor]:
        return [pool.to("cpu", torch.float32, copy=True) for pool in self._pools]

    def _reference(self, rows: Sequence[Row], histories: Tensor, states: Tensor) -> Tensor:
        starts = torch.tensor(list(accumulate((row.query_len for row in rows), initial=0)))
        slots = torch.tensor([row.slot for row in rows])
        continues = torch.tensor([row.seq_len > row.query_len for row in rows])
        x, a, b = (tensor[: int(starts[-1])].cpu().float() for tensor in (self._x, self._a, self._b))
        weight, bias, a_log, dt_bias = (tensor.float() for tensor in self._weights)
        mixed = conv.prefill(x, weight, bias, histories, starts, slots, continues, padding=-1)
        q, k, v = torch.split(mixed.view(len(x), -1, HEAD_SIZE), [1, 1, VALUE_HEADS], dim=1)
        gates = Gates(a, b, a_log, dt_bias)
        return delta_rule.gated_delta_rule(q, k, v, gates, states, starts, slots, continues, padding=-1)
