"""A small prefix-cached decode loop, which shows what stale track rows do to a model's output.

Run as `python -m backport_kernels.track.decode`, it prints a line of JSON for each request.
"""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from backport_kernels import validate
from backport_kernels.padding import Padding
from backport_kernels.sample import uniform
from backport_kernels.track.inputs import Request, live_rows, static_rows

VOCABULARY, CHANNELS, HISTORY, CHUNK = 64, 16, 3, 8
ROWS, TOKENS, SLOTS = 4, 64, 32
NEW_TOKENS = 6
BACKENDS = {"reference": "reference", "triton": "kernel"}

Prompts = dict[str, list[int]]


class Completion(NamedTuple):
    request: str
    tokens: list[int]
    logprobs: list[float]


def generate(
    *, zero_track_rows: bool = True, cache: bool = True, backend: str = "reference", device: str = "cpu"
) -> list[Completion]:
    """Serves a wide batch, a narrow one, and then follow-ups to the wide one, which find their prefixes cached."""
    validate.require(backend in BACKENDS, f"backend must be {' or '.join(BACKENDS)}, not {backend!r}")
    engine = _Engine(zero_track_rows, cache, backend, device)
    wide = {name: _prompt(seed, CHUNK + seed) for seed, name in enumerate("abc")}
    follow_ups = {f"{name}-again": prompt[:CHUNK] + _prompt(7, 1) for name, prompt in wide.items()}
    return [done for batch in (wide, {"d": _prompt(3, CHUNK)}, follow_ups) for done in engine.serve(batch)]


def differing_logprobs(first: Sequence[Completion], second: Sequence[Completion]) -> int:
    pairs = zip(first, second, strict=True)
    return sum(a != b for one, other in pairs for a, b in zip(one.logprobs, other.logprobs, strict=True))


def _prompt(seed: int, length: int) -> list[int]:
    return [int((value + 2) / 4 * VOCABULARY) for value in uniform(1000 * seed, length).tolist()]


def _weights(seed: int, *shape: int) -> Tensor:
    # Sums of products of eighths are exact, so outputs cannot depend on the batch, the backend or the device.
    return (uniform(seed, *shape) * 8).round() / 8


class _Engine:
    """An embedding, one convolution and a greedy head. Prefill runs over static buffers, as a captured graph does."""

    def __init__(self, zero_track_rows: bool, cache: bool, backend: str, device: str) -> None:
        self.track = import_module(f"backport_kernels.track.{BACKENDS[backend]}")
        self.conv = import_module(f"backport_kernels.causal_conv.{BACKENDS[backend]}")
        self.zero_track_rows, self.cache, self.device = zero_track_rows, cache, device
        self.embedding = _weights(1, VOCABULARY, CHANNELS).to(device)
        self.weight = _weights(2, CHANNELS, HISTORY + 1).to(device)
        self.head = _weights(3, VOCABULARY, CHANNELS).double() / 16
        self.pool = torch.zeros(SLOTS, HISTORY, CHANNELS, device=device)
        self.rows = static_rows(ROWS, device)
        self.x, self.y = torch.zeros(2, TOKENS, CHANNELS, device=device)
        # Slot 0 is the dummy of padded rows. A request works in the slot of its pool index.
        self.free_slots = count(1)
        self.checkpoints: dict[tuple[int, ...], int] = {}
        self.replay = self._capture() if backend == "triton" and self.pool.is_cuda else self._forward

    def serve(self, prompts: Prompts) -> list[Completion]:
        hidden, slots = self._prefill(list(prompts.values()))
        completions = [Completion(name, [], []) for name in prompts]
        for _ in range(NEW_TOKENS):
            for completion, vector in zip(completions, hidden.cpu().double(), strict=True):
                logprob, token = (self.head @ vector).log_softmax(0).max(0)
                completion.tokens.append(int(token))
                completion.logprobs.append(float(logprob))
            x = self.embedding[[completion.tokens[-1] for completion in completions]]
            hidden = self.conv.update(x, self.weight, None, self.pool.mT, slots, padding=Padding.NULL_BLOCK, silu=False)
        return completions

    def _prefill(self, prompts: list[list[int]]) -> tuple[Tensor, Tensor]:
        """The output for each prompt's last token, and its working slot."""
        requests, hits, tokens = [], [], []
        for prompt in prompts:
            cached = max((n for n in range(len(prompt)) if tuple(prompt[:n]) in self.checkpoints), default=0)
            hits.append(self.checkpoints.get(tuple(prompt[:cached]), -1))
            requests.append(Request(next(self.free_slots), cached, len(prompt) - cached, next(self.free_slots)))
            tokens += prompt[cached:]
        live = live_rows(requests, CHUNK, self.device)
        self.track.restore(self.pool, torch.tensor(hits, device=self.device), live.req_pool_indices)
        self.track.load_batch(self.rows, live, zero_track_rows=self.zero_track_rows)
        self.x.zero_()[: len(tokens)] = self.embedding[tokens]
        self.replay()
        for prompt, request in zip(prompts, requests, strict=True):
            if self.cache and request.extend_len >= CHUNK:
                depth = request.prefix_len + request.extend_len // CHUNK * CHUNK
                self.checkpoints[tuple(prompt[:depth])] = request.checkpoint
        return self.y[live.extend_start_loc + live.extend_seq_lens - 1], live.req_pool_indices

    def _forward(self) -> None:
        rows = self.rows
        positions = self.track.window_positions(rows, CHUNK, HISTORY)
        self.track.scatter(self.pool, self.x, positions, rows.track_mask, rows.track_indices)
        starts = torch.nn.functional.pad(rows.extend_seq_lens.cumsum(0), (1, 0))
        batch = (starts, rows.req_pool_indices, rows.extend_prefix_lens > 0)
        self.conv.prefill(self.x, self.weight, None, self.pool.mT, *batch, padding=0, silu=False, out=self.y)

    def _capture(self) -> Callable[[], None]:
        # Kernels are compiled on their first call, which cannot happen during capture.
        self._forward()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._forward()
        return graph.replay


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m backport_kernels.track.decode",
        description="Run a small prefix-cached decode loop, and print each request's tokens and log-probabilities.",
    )
    parser.add_argument("--rows", choices=["stale", "zeroed"], default="zeroed", help="the unused track rows")
    parser.add_argument("--no-cache", action="store_true", help="never restore a prefix")
    parser.add_argument("--backend", choices=list(BACKENDS), default="reference")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args(argv)
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda needs a GPU and a build of Torch with CUDA")
    if options.backend == "triton":
        os.environ["TRITON_INTERPRET"] = "1" if options.device == "cpu" else "0"
    for completion in generate(
        zero_track_rows=options.rows == "zeroed",
        cache=not options.no_cache,
        backend=options.backend,
        device=options.device,
    ):
        print(json.dumps(completion._asdict()))


if __name__ == "__main__":
    main()
