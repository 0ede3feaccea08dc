"""The fork's per-token-head store must round to the nearest INT8 code, and leave FP8 caches as they were."""

import pytest
import torch

from backport_harness.graphs import capture
from backport_harness.guards import Guarded
from backport_kernels.kv_store import reference
from backport_kernels.sample import uniform

BLOCKS, BLOCK_SIZE, HEADS = 3, 4, 2
KEYS, VALUES = 0, 1

truncates = pytest.mark.shows_bug(raises=AssertionError, match="are truncated, not rounded")
each_cache = pytest.mark.parametrize("which", [KEYS, VALUES], ids=["keys", "values"])


class Store:
    """Guarded caches for the fork, and copies of them for the reference."""

    def __init__(self, fork, key, value, slots, dtype=torch.int8):
        self.fork = fork
        self.inputs = [key.to(fork.device), value.to(fork.device)]
        self.slots = torch.tensor(slots, device=fork.device)
        pages = (BLOCKS, BLOCK_SIZE, HEADS)
        self.outputs = [
            Guarded((*pages, key.shape[-1]), dtype, fork.device, "the key cache"),
            Guarded((*pages, value.shape[-1]), dtype, fork.device, "the value cache"),
            Guarded(pages, torch.float32, fork.device, "the key scales"),
            Guarded(pages, torch.float32, fork.device, "the value scales"),
        ]
        self.poison = [output.tensor.cpu().clone() for output in self.outputs]

    def run(self):
        tensors = (output.tensor for output in self.outputs)
        self.fork.bridge("kv_store").store_per_token_head(self.fork, *self.inputs, *tensors, self.slots)

    def results(self):
        for output in self.outputs:
            output.check()
        return [output.tensor.cpu() for output in self.outputs]

    def expected(self):
        tensors = [tensor.clone() for tensor in self.poison]
        reference.store_int8(*(rows.cpu() for rows in self.inputs), *tensors, self.slots.cpu())
        return tensors

    def check(self, which):
        got, wanted = self.results(), self.expected()
        torch.testing.assert_close(got[2 + which], wanted[2 + which], rtol=1e-6, atol=0)
        codes, rounded = got[which].int(), wanted[which].int()
        wrong = codes != rounded
        one_step_in = (codes == rounded - rounded.sign())[wrong].all()
        how = "truncated, not rounded" if one_step_in else "wrong, and not by truncation"
        assert not wrong.any(), f"{int(wrong.sum())} codes are {how}"


def heads(*values):
    """One token whose heads hold these values. The first is 127, which makes the scale 1."""
    return torch.tensor([127.0, *values]).repeat(1, HEADS, 1)


@truncates
@each_cache
@pytest.mark.parametrize("head_size", [16, 20])
def test_generated_heads_are_rounded(fork, which, head_size):
    store = Store(fork, uniform(3, 4, HEADS, head_size), uniform(4, 4, HEADS, head_size), [0, 5, 2, 7])
    store.run()
    store.check(which)


@truncates
@each_cache
def test_ties_go_away_from_zero(fork, which):
    rows = heads(0.5, -0.5, 2.5, -2.5, 126.5, -126.5, -127.0)
    store = Store(fork, rows, rows, [0])
    store.run()
    store.check(which)
    assert store.results()[which][0, 0, 0].tolist() == [127, 1, -1, 3, -3, 127, -127, -127]


@truncates
def test_graph_replays_follow_tokens_and_slots_changed_in_place(fork):
    store = Store(fork, uniform(5, 4, HEADS, 16), uniform(6, 4, HEADS, 16), [3, 4, 9, 1])
    replay = capture(fork, store.run, allocates=False)
    for step in range(4):
        if step == 3:
            store.slots.copy_(torch.tensor([10, 0, -1, -1]))
            store.inputs[KEYS].copy_(uniform(7, 4, HEADS, 16))
        for output in store.outputs:
            output.poison()
        replay()
        store.check(KEYS)
        store.check(VALUES)


@each_cache
def test_fractions_below_a_half_go_towards_zero(fork, which):
    rows = heads(0.0, 0.25, -0.25, 3.4375, -3.4375, 126.25, -127.0)
    store = Store(fork, rows, rows, [6])
    store.run()
    assert store.results()[which][1, 2, 0].tolist() == [127, 0, 0, 0, 3, -3, 126, -127]


@each_cache
def test_negative_slots_are_skipped_and_zero_heads_stay_zero(fork, which):
    rows = torch.cat([heads(1.0, -2.0, 3.0), heads(4.0, 5.0, 6.0), torch.zeros(1, HEADS, 4)])
    store = Store(fork, rows, rows, [0, -1, 3])
    store.run()
    store.check(which)


@each_cache
def test_fp8_caches_get_no_half_step(fork, which):
    if fork.device == "cuda" and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("FP8 caches: Triton has no e4m3 type on this card")
    rows = torch.tensor([448.0, 0.0, 0.25, -0.25, 1.0, -1.5, 3.0, -448.0]).repeat(1, HEADS, 1)
    store = Store(fork, rows, rows, [0], torch.float8_e4m3fn)
    store.run()
    assert store.results()[which][0, 0].float().tolist() == rows[0].tolist()
