"""The chunked delta rule, which rounds its operands and so has a tolerance of its own."""

import pytest
import torch

from backport_kernels.delta_rule import chunked, reference
from backport_kernels.delta_rule.inputs import Gates
from support import kernel_cases as cases
from support.kernel_cases import Draw
from support.kernels import DEVICE, Arguments

TOLERANCE = {torch.float32: 2e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}


def assert_agrees(case, written, guarded=True):
    limit = TOLERANCE[case[0][0].dtype]
    for got, wanted in zip(written, Arguments(case, "cpu", guarded).call(reference.gated_delta_rule), strict=True):
        torch.testing.assert_close(got.cpu(), wanted, rtol=limit, atol=limit, equal_nan=True)


def prompts(draw, dtype, size, alike=False):
    """Across chunk boundaries. Keys that are `alike`, written at full strength and never faded, are the hard case."""
    starts, heads = draw.ints([0, 1, 66, 66, 197]), 2
    q, k = draw.normal(2, 200, 1, size, dtype=dtype)
    a, b = draw.normal(2, 200, heads)
    gates = Gates(a, b + 9 * alike, draw.normal(heads) - (12 if alike else 3), draw.normal(heads))
    layer = (q, k + 20 * alike, draw.normal(200, heads, size, dtype=dtype), gates, draw.normal(6, heads, size, size))
    return (*layer, starts, draw.ints([3, 0, 5, 1]), draw.flags(4)), {"padding": -1}


@pytest.mark.parametrize("seed", range(12))
def test_awkward_sizes(seed):
    case = cases.gated_delta_rule(Draw(seed))
    # Without guards each tensor is an allocation of its own, whose bounds the sanitizer knows.
    guarded = seed >= 6
    assert_agrees(case, Arguments(case, DEVICE, guarded).call(chunked.gated_delta_rule), guarded)


@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
@pytest.mark.parametrize("alike", [False, True])
def test_long_prompts(dtype, alike):
    case = prompts(Draw(0), dtype, 24, alike)
    assert_agrees(case, Arguments(case, DEVICE).call(chunked.gated_delta_rule))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
def test_replay_at_a_models_size(dtype):
    arguments = Arguments(prompts(Draw(0), dtype, 128), "cuda")
    arguments.call(chunked.gated_delta_rule)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        written = arguments.call(chunked.gated_delta_rule)
    for contents in (0, 0, 0, 1):
        case = prompts(Draw(0, contents), dtype, 128)
        arguments.load(case)
        graph.replay()
        assert_agrees(case, written)
