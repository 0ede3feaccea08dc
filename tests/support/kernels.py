"""Calls a kernel and its reference on guarded copies of the same arguments, and compares all that they could touch."""

from importlib import import_module

import pytest
import torch

from support.kernel_cases import OPERATIONS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GUARD = 16

# The rest must agree exactly.
ROUNDED = {"prefill", "update", "gated_delta_rule", "paged_attention"}
TOLERANCE = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.__name__)
both_backends = pytest.mark.parametrize("backend", ["reference", "kernel"])


def function(operation, backend):
    return getattr(import_module(f"backport_kernels.{OPERATIONS[operation]}.{backend}"), operation.__name__)


def ints(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def mapped(change, value):
    """The value with `change` applied to each tensor in it."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {name: mapped(change, item) for name, item in value.items()}
    if isinstance(value, tuple):
        items = [mapped(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


def tensors(value):
    found = []
    mapped(found.append, value)
    return found


class Arguments:
    """Copies of a case's tensors. Guarded ones lie inside poisoned buffers, and those of 3 or more axes have gaps."""

    def __init__(self, case, device, guarded=True):
        self.device, self.guard, self.buffers = device, GUARD * guarded, []
        self.positional, self.named = mapped(self._place, case)

    def _place(self, tensor):
        strides = list(tensor.stride())
        if self.guard and tensor.ndim > 2:
            strides[0] += self.guard
        extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True))
        size = (extent if tensor.numel() else 0) + 2 * self.guard
        # All ones is NaN in every float format, and -1 as an index.
        fill = 1 if tensor.dtype == torch.bool else 255
        buffer = torch.full((size * tensor.element_size(),), fill, dtype=torch.uint8, device=self.device)
        self.buffers.append(buffer.view(tensor.dtype))
        return self.buffers[-1].as_strided(tensor.shape, strides, self.guard).copy_(tensor)

    def load(self, case):
        for target, source in zip(tensors((self.positional, self.named)), tensors(case), strict=True):
            target.copy_(source)

    def call(self, callee):
        """The results and every buffer."""
        return tensors(callee(*self.positional, **self.named)) + self.buffers


def assert_same(operation, actual, expected):
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert got.dtype == wanted.dtype
        tolerance = TOLERANCE.get(got.dtype, 0) if operation.__name__ in ROUNDED else 0
        if got.element_size() == 1:
            got, wanted = got.view(torch.uint8), wanted.view(torch.uint8)
        torch.testing.assert_close(
            got.cpu(), wanted, rtol=tolerance, atol=tolerance, equal_nan=True, msg=f"tensor {index}: {{}}".format
        )


def assert_agrees(operation, case, guarded=True):
    expected = Arguments(case, "cpu", guarded).call(function(operation, "reference"))
    assert_same(operation, Arguments(case, DEVICE, guarded).call(function(operation, "kernel")), expected)
