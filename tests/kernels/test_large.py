"""The kernels at a model's sizes, and in pools whose offsets do not fit in 32 bits."""

import gc

import pytest
import torch

from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.fp8 import kernel as fp8_kernel
from backport_kernels.fp8 import reference as fp8_reference
from backport_kernels.qsa.inputs import Layout
from support import kernel_cases as cases
from support.kernel_cases import Draw
from support.kernels import DEVICE, Arguments, assert_agrees, assert_same, function

# The positions of the arguments whose first axis is indexed by slot or block.
POOLS = {
    cases.prefill: [3],
    cases.update: [3],
    cases.gated_delta_rule: [4],
    cases.scatter: [0],
    cases.restore: [0],
    cases.store_fp8: [2, 3],
    cases.store_int8: [2, 3],
    cases.paged_attention: [1, 2],
}


@pytest.fixture(autouse=True)
def release_address_space():
    """The interpreter leaves the pools in reference cycles, and while they are mapped this process cannot fork."""
    yield
    gc.collect()


def spread(pool):
    """A copy whose slots lie 2**32 elements apart from first to last. On a CPU the gaps take no memory."""
    stride = 2**32 // (len(pool) - 1) // 16 * 16
    try:
        storage = torch.empty(stride * (len(pool) - 1) + pool.stride(0), dtype=pool.dtype, device=DEVICE)
    except RuntimeError:
        pytest.skip("needs 16 GiB of address space")
    return storage.as_strided(pool.shape, (stride, *pool.stride()[1:])).copy_(pool)


@pytest.mark.parametrize("operation", POOLS, ids=lambda operation: operation.__name__)
@pytest.mark.parametrize("seed", [1, 5, 10])
def test_slot_arithmetic_has_64_bits(operation, seed):
    case = operation(Draw(seed))
    ours, theirs = Arguments(case, DEVICE, guarded=False), Arguments(case, "cpu", guarded=False)
    ours.positional = [spread(x) if i in POOLS[operation] else x for i, x in enumerate(ours.positional)]
    written = []
    for arguments, backend in ((ours, "kernel"), (theirs, "reference")):
        arguments.call(function(operation, backend))
        pools = [arguments.positional[position] for position in POOLS[operation]]
        written.append([*pools, arguments.named.get("out", pools[0])])
    assert_same(operation, *written)


@pytest.mark.parametrize(
    ("lengths", "columns"),
    [([1, 15, 16, 17, 0, 200], 13), ([31, 0, 9], 2), ([1100], 70), ([79], 5), ([0] * 255 + [3, 0, 5, 9], 1)],
    ids=["split", "unsplit", "35 splits", "three tiles in a split", "more requests than one scan takes"],
)
def test_fp8_decode_reads_each_visible_position_once_and_no_other(lengths, columns):
    draw, requests = Draw(0), len(lengths)
    caches = draw.normal(2, requests, columns * 16, 1, 32)
    caches[:, torch.arange(columns * 16) >= torch.tensor(lengths)[:, None]] = torch.nan
    caches = caches.reshape(2, -1, 16, 1, 32).to(torch.float8_e4m3fn)
    table = draw.ints(range(requests * columns)).reshape(requests, columns)
    q = draw.normal(requests, 4, 32, dtype=torch.float16)
    arguments = (q, *caches, table, draw.ints(range(requests + 1)), draw.ints(lengths), "fp8")
    assert_agrees(cases.paged_attention, (arguments, {"sm_scale": 0.3, "out": cases.poison(*q.shape, dtype=q.dtype)}))


def model_sized(draw, starts):
    requests, tokens, half = len(starts) - 1, int(starts[-1]), torch.bfloat16
    slots, resumed = draw.state_slots(requests, 0), draw.flags(requests)
    x, pool = draw.normal(tokens, 4096, dtype=half), draw.normal(requests + 2, 3, 4096, dtype=half)
    yield cases.prefill, (x, draw.normal(4096, 4), None, pool.mT, starts, slots, resumed), {"padding": 0}

    q, k, v = (draw.normal(tokens, heads, 128, dtype=half) for heads in (4, 4, 8))
    gates = Gates(*draw.normal(2, tokens, 8), draw.normal(8) - 2, draw.normal(8))
    states = draw.normal(requests + 2, 8, 128, 128)
    yield cases.gated_delta_rule, (q, k, v, gates, states, starts, slots, resumed), {"padding": 0}

    lengths = draw.ints(draw.data.randint(new, 2048) for new in starts.diff().tolist())
    table = draw.ints(draw.data.randrange(512) for _ in range(requests * 128)).reshape(requests, 128)
    for size, heads in ((128, 8), (256, 2)):
        caches = [draw.normal(512, 16, heads, size).to(torch.float8_e4m3fn) for _ in range(2)]
        arguments = (draw.normal(tokens, 32, size, dtype=half), *caches, table, starts, lengths, "fp8")
        yield cases.paged_attention, arguments, {"sm_scale": 0.1, "k_scale": 1.3, "v_scale": 4.0}
    yield cases.store_fp8, (*draw.normal(2, 4000, 2, 256), *caches, torch.randperm(8192)[:4000], "fp8", 0.01, 0.3), {}

    arguments = (starts, lengths, table, torch.arange(tokens), tokens, Layout(64, 4))
    yield cases.build_metadata, arguments, {"work_capacity": (tokens + 3 * requests) // 4}


@pytest.mark.gpu
@pytest.mark.parametrize(("requests", "tokens"), [(4, 4), (64, 64), (5, 700)])
def test_agreement_at_a_models_sizes(requests, tokens):
    draw = Draw(0)
    for operation, *case in model_sized(draw, draw.starts(requests, tokens)):
        assert_agrees(operation, tuple(case))


@pytest.mark.gpu
@pytest.mark.parametrize("name", cases.FP8)
@pytest.mark.parametrize("scale", [1, 0.0123, 0.3, 1 - 2**-24, 1e-20, 1e20])
def test_encoding_agrees_on_every_float32(name, scale):
    for first in range(-(2**31), 2**31, 2**26):
        x = (torch.arange(2**26, dtype=torch.int32, device="cuda") + first).view(torch.float32)
        ours, theirs = (module.encode(x, name, scale).view(torch.uint8) for module in (fp8_kernel, fp8_reference))
        assert torch.equal(ours, theirs), x[ours != theirs][:8]
