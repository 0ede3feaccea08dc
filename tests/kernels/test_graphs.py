"""Every kernel can be captured in a CUDA graph, and stays right when the contents change between replays."""

import pytest
import torch

from support.kernel_cases import Draw
from support.kernels import Arguments, assert_same, every_operation, function

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")]


@every_operation
@pytest.mark.parametrize("seed", range(6, 12))
def test_replay_follows_the_contents(operation, seed):
    kernel, case = function(operation, "kernel"), operation(Draw(seed))
    arguments = Arguments(case, "cuda")
    arguments.call(kernel)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        written = arguments.call(kernel)
    for contents in (0, 0, 0, 1, 2):
        case = operation(Draw(seed, contents))
        arguments.load(case)
        graph.replay()
        assert_same(operation, written, Arguments(case, "cpu").call(function(operation, "reference")))
