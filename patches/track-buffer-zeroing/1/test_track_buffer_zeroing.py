"""A narrow prefill batch after a wide one must leave the wide one's checkpoints alone."""

import pytest
import torch

from backport_harness.graphs import capture
from backport_harness.guards import Guarded
from backport_kernels.sample import uniform
from backport_kernels.track import reference
from backport_kernels.track.inputs import Request, live_rows, static_rows

ROWS, TOKENS, CHANNELS, WIDTH, CHUNK, SLOTS = 4, 32, 8, 4, 8, 14
HISTORY = WIDTH - 1

A = Request(pool_index=1, prefix_len=0, extend_len=8, checkpoint=8)
B = Request(pool_index=2, prefix_len=0, extend_len=8, checkpoint=9)
C = Request(pool_index=3, prefix_len=0, extend_len=8, checkpoint=10)
D = Request(pool_index=5, prefix_len=0, extend_len=8, checkpoint=11)
AFTER_B = Request(pool_index=4, prefix_len=8, extend_len=4, checkpoint=12)
FULL = [A, B, C, D]

stale_rows = pytest.mark.shows_bug(raises=AssertionError, match="unused rows keep")
overwritten = pytest.mark.shows_bug(raises=AssertionError, match="finished checkpoint")


def rows_after(fork, *batches):
    """The rows that a replay would read, in the fork and in the reference."""
    runner = fork.bridge("track").Runner(fork, ROWS, TOKENS)
    expected = static_rows(ROWS)
    for batch in batches:
        runner.load(live_rows(batch, CHUNK, fork.device))
        reference.load_batch(expected, live_rows(batch, CHUNK))
    return ({name: values.tolist() for name, values in rows._asdict().items()} for rows in (runner.rows(), expected))


@stale_rows
@pytest.mark.parametrize("buffer", ["track_mask", "track_indices"])
@pytest.mark.parametrize(("wide", "narrow"), [([A, B], [C]), (FULL, [C]), (FULL, [B, C, D])], ids=["2-1", "4-1", "4-3"])
def test_unused_track_rows_are_cleared(fork, buffer, wide, narrow):
    got, expected = rows_after(fork, wide, narrow)
    live = len(narrow)
    assert got[buffer][live:] == expected[buffer][live:], f"unused rows keep the {buffer} of the wider batch"


@pytest.mark.parametrize("last", [[C], [C, AFTER_B], FULL], ids=["1", "2", "4"])
def test_live_rows_and_empty_lengths_are_loaded(fork, last):
    got, expected = rows_after(fork, [A, B, D], last)
    for name in got:
        checked = len(last) if name.startswith("track") else ROWS
        assert got[name][:checked] == expected[name][:checked], name


def test_runner_works_without_track_buffers(fork):
    runner = fork.bridge("track").Runner(fork, ROWS, TOKENS, tracking=False)
    for batch in ([A, B], [C]):
        runner.load(live_rows(batch, CHUNK, fork.device))
    assert runner.rows().extend_seq_lens.tolist() == [8, 0, 0, 0]
    assert runner.rows().track_mask is None


class Graph:
    """The fork's convolution layer, captured once. Batches reach it only through the runner's static rows."""

    def __init__(self, fork):
        bridge = fork.bridge("short_conv")
        if not bridge.has_scatter(fork):
            pytest.skip("the checkpoint scatter: this tree has none yet, so only the rows were tested")
        self.device = fork.device
        self.weight = uniform(1, CHANNELS, WIDTH)
        self.guarded = Guarded((SLOTS, HISTORY, CHANNELS), torch.float32, fork.device, "the state pool")
        self.pool = self.guarded.tensor.zero_()
        self.x = torch.zeros(TOKENS, CHANNELS, device=fork.device)
        self.layer = bridge.Layer(
            fork, self.weight.to(fork.device), self.pool, requests=ROWS, tokens=TOKENS, chunk=CHUNK
        )
        self.replay = capture(fork, lambda: self.layer.forward(self.x))

    def prefill(self, *batch):
        x = torch.cat([tokens_of(request) for request in batch])
        self.x.zero_()[: len(x)] = x
        self.layer.load(live_rows(batch, CHUNK, self.device))
        out = self.replay()[: len(x)].cpu()
        self.guarded.check()
        return out

    def holds_checkpoint(self, request):
        end = request.extend_len // CHUNK * CHUNK
        return self.pool[request.checkpoint].cpu().equal(tokens_of(request)[end - HISTORY : end])

    def convolve(self, x):
        """One uninterrupted convolution."""
        windows = torch.cat([torch.zeros(HISTORY, CHANNELS), x]).unfold(0, WIDTH, 1)
        return (windows * self.weight).sum(-1)


def tokens_of(request):
    return uniform(100 + request.pool_index, request.extend_len, CHANNELS)


def test_each_batch_saves_its_own_checkpoints(fork):
    graph = Graph(fork)
    graph.prefill(A, B)
    assert graph.holds_checkpoint(A) and graph.holds_checkpoint(B)
    torch.testing.assert_close(graph.prefill(C), graph.convolve(tokens_of(C)), atol=1e-4, rtol=0)
    assert graph.holds_checkpoint(A) and graph.holds_checkpoint(C)


@overwritten
def test_checkpoints_survive_replays_of_other_lengths(fork):
    graph = Graph(fork)
    for _ in range(3):
        graph.prefill(A, B, D)
        assert all(map(graph.holds_checkpoint, (A, B, D)))
    longer = Request(pool_index=6, prefix_len=0, extend_len=19, checkpoint=13)
    graph.prefill(longer)
    assert graph.holds_checkpoint(longer)
    assert all(map(graph.holds_checkpoint, (A, B, D))), "a finished checkpoint was overwritten"


@pytest.mark.parametrize(
    "between", [(), pytest.param((C,), marks=overwritten)], ids=["at-once", "after-a-narrow-batch"]
)
def test_restored_prefix_continues_the_convolution(fork, between):
    graph = Graph(fork)
    graph.prefill(A, B)
    if between:
        graph.prefill(*between)
    graph.pool[AFTER_B.pool_index] = graph.pool[B.checkpoint]
    expected = graph.convolve(torch.cat([tokens_of(B), tokens_of(AFTER_B)]))[B.extend_len :]
    errors = (graph.prefill(AFTER_B) - expected).abs().amax(-1)
    assert errors[HISTORY:].max() < 1e-4
    assert errors.max() < 1e-4, f"outputs after a finished checkpoint are off by {errors.tolist()}"
