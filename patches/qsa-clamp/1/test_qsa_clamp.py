"""Graph padding adds requests whose tokens lie past the batch. The QSA builders must not map them."""

import pytest
import torch

from backport_harness import OutOfBounds
from backport_harness.graphs import capture
from backport_kernels.qsa.inputs import Layout
from backport_kernels.qsa.reference import build_metadata

CONTEXT = 7
LAYOUTS = {
    "plain": Layout(storage_block_size=4),
    "compressed": Layout(storage_block_size=4, compress_ratio=2),
    "circular": Layout(storage_block_size=4, circular_buffer_size=4),
}
# Worked out from the slot rules, so that the reference is checked too.
POSITIONS = [7, 8, 9, 10]
SLOTS = {"plain": [100, 101, 102, 103], "compressed": [23, -1, 24, -1], "circular": [23, 20, 21, 22]}


def cases():
    for backend in ("torch", "triton"):
        for cache in LAYOUTS:
            for tokens in (1, 4):
                for padding in (0, 3):
                    marks = symptom(backend, cache) if padding else ()
                    name = f"{backend}-{cache}-{tokens}-tokens-{padding}-padding"
                    yield pytest.param(backend, cache, tokens, padding, id=name, marks=marks)


def symptom(backend, cache):
    if backend == "torch":
        return pytest.mark.shows_bug(raises=RuntimeError, match="shape|size of tensor")
    # The kernel's values are right even so. It reads past the slot mapping, which only a compressed cache consults.
    return pytest.mark.shows_bug(raises=OutOfBounds, match="invalid 8-byte read") if cache == "compressed" else ()


def make_batch(qsa, tokens, padding, device):
    def int32(values):
        return torch.tensor(values, dtype=torch.int32, device=device)

    return qsa.Batch(
        query_start_loc=int32([0, *range(tokens, tokens + padding + 1)]),
        seq_lens=int32([CONTEXT + tokens] + [0] * padding),
        block_table=int32([[5, 6]] + [[0, 0]] * padding),
        slot_mapping=torch.arange(100, 100 + tokens, device=device),
        num_tokens=tokens,
    )


def replay_and_compare(replay, builder, batch, layout):
    for buffer in builder.buffers:
        buffer.poison()
    outputs = replay()
    expected = build_metadata(**vars(batch), layout=layout)
    for name, output in outputs.items():
        assert output.dtype == getattr(expected, name).dtype, name
        assert output.tolist() == getattr(expected, name).tolist(), name
    for buffer in builder.buffers:
        buffer.check()
    return outputs


@pytest.mark.parametrize(("backend", "cache", "tokens", "padding"), list(cases()))
def test_metadata(fork, backend, cache, tokens, padding):
    qsa = fork.bridge("qsa")
    batch, layout = make_batch(qsa, tokens, padding, fork.device), LAYOUTS[cache]
    builder = qsa.Builder(fork, backend, batch, layout)
    # The Torch builder is the fallback for machines without Triton, and is never part of a graph.
    replay = capture(fork, builder.build, allocates=False) if backend == "triton" else builder.build

    for _ in range(3):
        outputs = replay_and_compare(replay, builder, batch, layout)
        assert outputs["token_to_req"].tolist() == [0] * tokens
        assert outputs["logical_positions"].tolist() == POSITIONS[:tokens]
        assert outputs["slot_mapping"].tolist() == SLOTS[cache][:tokens]

    batch.seq_lens[0] += 1
    outputs = replay_and_compare(replay, builder, batch, layout)
    assert outputs["logical_positions"].tolist() == [position + 1 for position in POSITIONS[:tokens]]
    if fork.device == "cuda" and not fork.settings.sanitize:
        fork.not_tested("the Triton kernel's reads: on a GPU only --sanitize sees one that leaves its tensor")
