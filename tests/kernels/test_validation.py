"""A wrong argument is refused by name, by both backends, before anything is written."""

import pytest
import torch

from support import kernel_cases as cases
from support.kernel_cases import Draw
from support.kernels import DEVICE, Arguments, assert_same, both_backends, every_operation, function

SPOILERS = {"dtype": lambda tensor: tensor.to(torch.complex64), "rank": lambda tensor: tensor[None]}


@every_operation
@both_backends
@pytest.mark.parametrize("flaw", SPOILERS)
def test_each_tensor_is_checked(operation, backend, flaw):
    case = operation(Draw(7))
    arguments = Arguments(case, DEVICE)
    good = list(arguments.positional)
    for position, value in enumerate(good):
        # The codecs take any shape.
        if isinstance(value, torch.Tensor) and (flaw == "dtype" or operation.__name__ not in ("encode", "decode")):
            arguments.positional = [*good[:position], SPOILERS[flaw](value), *good[position + 1 :]]
            with pytest.raises(ValueError, match=r"^\w+ (must|holds) "):
                arguments.call(function(operation, backend))
    assert_same(operation, arguments.buffers, Arguments(case, "cpu").buffers)


@both_backends
@pytest.mark.parametrize(
    ("operation", "name", "value"),
    [
        *((each, "padding", 1) for each in (cases.split_batch, cases.prefill, cases.update, cases.gated_delta_rule)),
        (cases.split_batch, "rule", "length"),
        (cases.paged_attention, "sm_scale", 0.0),
        (cases.build_metadata, "work_capacity", -1),
    ],
)
def test_a_bad_option_is_refused(backend, operation, name, value):
    positional, named = operation(Draw(7))
    with pytest.raises(ValueError, match=f"^{name} must"):
        function(operation, backend)(*positional, **{**named, name: value})
