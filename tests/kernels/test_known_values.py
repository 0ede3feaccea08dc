"""Results that were worked out from the rules, so that a reference and its kernel cannot be wrong together."""

import json
from itertools import accumulate

import pytest
import torch

from backport_kernels.gdn_split.inputs import Rule
from backport_kernels.qsa.inputs import Layout
from backport_kernels.track import decode
from support import kernel_cases as cases
from support.kernels import DEVICE, both_backends, function, ints

T, F = True, False
ALL_DECODES = object()


@both_backends
@pytest.mark.parametrize(
    ("layout", "slots"),
    [
        (Layout(4), [100, 101, 102, 103]),
        (Layout(4, compress_ratio=2), [23, -1, 24, -1]),
        (Layout(4, circular_buffer_size=4), [23, 20, 21, 22]),
        (Layout(8, map_plain_slot=True), [47, 48, 49, 50]),
    ],
)
def test_qsa_with_padding_requests(backend, layout, slots):
    batch = (ints([0, 4, 5, 6]), ints([11, 0, 0]), ints([[5, 6], [0, 0], [0, 0]]), ints(range(100, 104), torch.int64))
    built = function(cases.build_metadata, backend)(*batch, 4, layout)
    assert (built.logical_positions.tolist(), built.slot_mapping.tolist()) == ([7, 8, 9, 10], slots)


@both_backends
@pytest.mark.parametrize(
    ("new", "lengths", "prefilling", "by_phase", "by_first_token"),
    [
        ([1], [1], [T], ((0, 1, 0, 1), [F]), ((0, 1, 0, 1), [F])),
        ([1, 1], [9, 1], [F, T], ((1, 1, 1, 1), [T, F]), ((1, 1, 1, 1), [T, F])),
        ([1], [9], [T], ((0, 1, 0, 1), [T]), ALL_DECODES),
        ([1, 1], [1, 1], [F, F], ALL_DECODES, ALL_DECODES),
        ([1], [1], None, ALL_DECODES, ALL_DECODES),
        ([1, 1, 0], [9, 1, 0], [F, T, F], ((1, 2, 1, 2), [T, F, F]), ((1, 1, 1, 1), [T, F, F])),
    ],
)
def test_split_rules(backend, new, lengths, prefilling, by_phase, by_first_token):
    count = len(new)
    batch = (ints([0, *accumulate(new)]), ints(lengths), ints([1] * count), prefilling and ints(prefilling, torch.bool))
    for rule, expected in zip(Rule, (ALL_DECODES, by_phase, by_first_token), strict=True):
        split = function(cases.split_batch, backend)(*batch, count, padding=-1, rule=rule)
        assert split.summary() == (((count, 0, count, 0), None) if expected is ALL_DECODES else expected), rule
        assert split.state_indices.tolist() == [1 if tokens else -1 for tokens in new]


@both_backends
@pytest.mark.parametrize(("padding", "history", "result"), [(-1, [2, 3], 321), (0, [1, 2], 0)])
def test_slot_zero_is_live_under_one_convention(backend, padding, history, result):
    x, weight, states = (ints(values, torch.float32) for values in ([[3]], [[1, 10, 100]], [[[1, 2]]]))
    out = function(cases.update, backend)(x, weight, None, states, ints([0]), padding=padding, silu=False)
    assert (out.item(), states.flatten().tolist()) == (result, history)


@both_backends
def test_int8_rounds_half_away_from_zero(backend):
    rows = ints([[[127, 0.5, -0.5, 2.5, -2.5, 3.4375]]], torch.float32)
    caches, scales = torch.zeros(2, 1, 1, 1, 6, dtype=torch.int8, device=DEVICE), torch.zeros(2, 1, 1, 1, device=DEVICE)
    function(cases.store_int8, backend)(rows, 2 * rows, *caches, *scales, ints([0]))
    assert (caches.view(2, 6).tolist(), scales.flatten().tolist()) == ([[127, 1, -1, 3, -3, 3]] * 2, [1, 2])


@pytest.mark.parametrize("backend", decode.BACKENDS)
def test_stale_track_rows_change_logprobs_and_zeroed_ones_do_not(backend):
    uncached = decode.generate(cache=False)
    stale, zeroed = (decode.generate(zero_track_rows=flag, backend=backend, device=DEVICE) for flag in (False, True))
    assert decode.differing_logprobs(zeroed, uncached) == 0
    assert [a.request for a, b in zip(stale, uncached, strict=True) if a != b] == ["b-again", "c-again"]
    assert decode.differing_logprobs(stale, uncached) > 0


def test_decode_loop_prints_a_line_for_each_request(capsys):
    decode.main(["--rows", "stale"])
    printed = [decode.Completion(**json.loads(line)) for line in capsys.readouterr().out.splitlines()]
    assert printed == decode.generate(zero_track_rows=False)
