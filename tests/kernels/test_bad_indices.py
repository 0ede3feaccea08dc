"""An index outside its tensor: the reference refuses it, and the kernel, which cannot, stays in bounds."""

import pytest
import torch

from support import kernel_cases as cases
from support.kernel_cases import Draw
from support.kernels import DEVICE, Arguments, assert_same, function

# The position of the argument to spoil, and its name in the refusal.
SKIPPED = [
    (cases.prefill, 5, "state_indices"),
    (cases.update, 4, "state_indices"),
    (cases.gated_delta_rule, 6, "state_indices"),
    (cases.scatter, 2, "positions"),
    (cases.scatter, 4, "indices"),
    (cases.restore, 1, "checkpoints"),
    (cases.restore, 2, "slots"),
    (cases.store_fp8, 4, "slot_mapping"),
    (cases.store_int8, 6, "slot_mapping"),
]
FAR = 10**6


def spoiled(operation, position, name):
    """The first case in which the spoiled argument matters, as the reference's refusal shows."""
    for seed in range(6, 24):
        case = operation(Draw(seed))
        case[0][position].fill_(FAR)
        try:
            Arguments(case, "cpu").call(function(operation, "reference"))
        except ValueError as refusal:
            assert f"{name} holds {FAR}, outside" in str(refusal)
            return case
    pytest.fail("the reference accepted every case")


@pytest.mark.parametrize(("operation", "position", "name"), SKIPPED)
def test_a_slot_outside_the_pool_is_skipped(operation, position, name):
    case = spoiled(operation, position, name)
    arguments = Arguments(case, DEVICE)
    arguments.call(function(operation, "kernel"))
    assert_same(operation, arguments.buffers, Arguments(case, "cpu").buffers)


def test_a_block_outside_the_cache_reads_as_the_last():
    case = spoiled(cases.paged_attention, 3, "block_table")
    (_, keys, values, table, *_), _ = case
    keys[-1], values[-1] = torch.ones(keys.shape[1:]), torch.ones(keys.shape[1:])
    actual = Arguments(case, DEVICE).call(function(cases.paged_attention, "kernel"))
    table.fill_(len(keys) - 1)
    expected = Arguments(case, "cpu").call(function(cases.paged_attention, "reference"))
    assert_same(cases.paged_attention, actual[:1], expected[:1])
