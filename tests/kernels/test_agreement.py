"""Every kernel computes what its reference does, and writes nothing else."""

import pytest

from support.kernel_cases import Draw
from support.kernels import DEVICE, assert_agrees, every_operation


@every_operation
@pytest.mark.parametrize("seed", range(24 if DEVICE == "cuda" else 15))
def test_kernel_agrees_with_reference(operation, seed):
    # Without guards each tensor is an allocation of its own, whose bounds the sanitizer knows.
    assert_agrees(operation, operation(Draw(seed)), guarded=seed >= 6)
