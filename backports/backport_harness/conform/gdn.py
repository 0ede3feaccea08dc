"""The split of a batch, the causal convolution and the gated delta rule, on slots that others have used.

A case's `slot` counts from the fork's lowest live one, so that it means the same under either padding convention.
"""

from __future__ import annotations

from functools import partial
from random import Random

import torch
from torch import Tensor

from backport_harness.conform.model import (
    Case,
    Invalid,
    Operation,
    bridged,
    close,
    int32,
    on_device,
    running_sums,
    same,
    validated,
)
from backport_harness.errors import HarnessFault
from backport_harness.fork import Fork
from backport_kernels.causal_conv import reference as conv
from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.delta_rule.reference import gated_delta_rule
from backport_kernels.gdn_split.inputs import Rule
from backport_kernels.gdn_split.reference import split_batch
from backport_kernels.sample import uniform

PADDING_CONVENTION = "state-padding"
_TOLERANCE = 2e-3
_LEAST = {"new": 1, "channels": 1, "width": 2, "heads": 1, "group": 1, "key_size": 16, "value_size": 16}


def _padding(fork: Fork) -> int:
    if PADDING_CONVENTION not in fork.conventions:
        raise HarnessFault(f"the adapter does not declare `{PADDING_CONVENTION}` for this tree")
    return 0 if fork.conventions[PADDING_CONVENTION] == "0" else -1


def _split_case(requests: list[tuple[int, int, bool]], padding_rows: int = 0) -> Case:
    rows = [{"new": new, "context": context, "prefilling": flag} for new, context, flag in requests]
    return {"requests": rows, "padding_rows": padding_rows}


def _generate_split(random: Random) -> Case:
    decodes = [(1, random.randint(1, 30), False) for _ in range(random.randint(1, 3))]
    prompts = [(new, random.choice([0, 8]), True) for new in sorted(random.choices([1, 2, 9], k=random.randint(0, 3)))]
    return _split_case(decodes + prompts, random.choice([0, 0, 2]))


def _check_split(fork: Fork, case: Case) -> None:
    """Only live rows count. A one-token chunk that resumes a prompt is right as a decode and as a prefill."""
    bridge, live = fork.bridge("gdn"), case["requests"]
    if any(not row["prefilling"] and (row["new"] > 1 or not row["context"]) for row in live):
        raise Invalid("a request that is not prefilling has one new token, and a context")
    rows = [(row["new"], row["new"] + row["context"], slot, row["prefilling"]) for slot, row in enumerate(live, 1)]
    rows += [(0, 0, 0, False)] * case["padding_rows"]
    new, lengths, slots, flags = zip(*rows, strict=True)
    batch = (running_sums([{"new": count} for count in new]), int32(lengths), int32(slots), torch.tensor(flags))
    wanted, cautious = (
        split_batch(*batch, sum(new), padding=-1, rule=rule) for rule in (Rule.FIRST_TOKEN, Rule.PREFILLING)
    )
    got = bridge.Builder(fork).split([bridge.Row(*row) for row in rows])
    decodes = min(got.counts[0], len(live))
    if decodes != min(int(cautious.counts[0]), len(live)):
        same("the number of decodes", decodes, min(int(wanted.counts[0]), len(live)))
    same("the numbers of decode and prefill tokens", got.counts[2:], (decodes, sum(new) - decodes))
    same("the state indices", got.state_indices[: len(live)], list(slots[: len(live)]))
    if decodes < len(live):
        resumed = got.has_initial_state and got.has_initial_state[: len(live)]
        same("has_initial_state", resumed, wanted.has_initial_state[: len(live)].tolist())


def _rows(random: Random, lengths: list[int]) -> list[Case]:
    slots = random.sample(range(5), random.randint(1, 4))
    return [{"new": random.choice(lengths), "slot": slot, "padded": random.random() < 0.2} for slot in slots]


def _batch(fork: Fork, rows: list[Case]) -> tuple[Tensor, Tensor, Tensor, int]:
    """The running sums, the state indices, which tokens are live, and a pool size that leaves the last slot unused."""
    padding = _padding(fork)
    slots = int32([padding if row["padded"] else padding + 1 + row["slot"] for row in rows])
    starts = running_sums(rows)
    return starts, slots, (slots > padding).repeat_interleave(starts.diff()), int(slots.max()) + 3


def _generate_conv(is_prefill: bool, random: Random) -> Case:
    rows = _rows(random, [1, 2, 3, 9, 17] if is_prefill else [1])
    if is_prefill:
        rows = [{**row, "resumed": random.random() < 0.5} for row in rows]
    sizes = {"channels": random.choice([8, 24, 260]), "width": random.choice([2, 3, 4, 4])}
    return {"requests": rows, **sizes, "bias": random.random() < 0.7, "silu": random.random() < 0.7}


def _check_conv(is_prefill: bool, fork: Fork, case: Case) -> None:
    name = "prefill" if is_prefill else "update"
    theirs, rows, channels = bridged(fork, "causal_conv", name), case["requests"], case["channels"]
    starts, slots, live, size = _batch(fork, rows)
    x, weight, bias = uniform(1, len(live), channels), uniform(2, channels, case["width"]), uniform(3, channels)
    states = uniform(4, size, case["width"] - 1, channels).mT
    batch = (starts, slots, torch.tensor([row["resumed"] for row in rows])) if is_prefill else (slots,)
    their_x, their_weight, their_bias, pool, *their_batch = on_device(fork, x, weight, bias, states, *batch)
    with validated():
        layer = (x, weight, bias if case["bias"] else None, states)
        wanted = getattr(conv, name)(*layer, *batch, padding=_padding(fork), silu=case["silu"])
    got = theirs(
        fork, their_x, their_weight, their_bias if case["bias"] else None, pool, *their_batch, silu=case["silu"]
    )
    close("the output of the live rows", got.cpu()[live], wanted[live], _TOLERANCE)
    close("the state pool", pool, states)


def _generate_delta(random: Random) -> Case:
    heads = {"heads": random.choice([1, 2]), "group": random.choice([1, 2])}
    sizes = {"key_size": random.choice([16, 24]), "value_size": random.choice([16, 40])}
    return {"requests": _rows(random, [1, 1, 1, 3]), **heads, **sizes}


def _check_delta(fork: Fork, case: Case) -> None:
    theirs = bridged(fork, "delta_rule", "gated_delta_rule")
    starts, slots, live, size = _batch(fork, case["requests"])
    tokens, heads = len(live), case["heads"] * case["group"]
    q, k = (uniform(seed, tokens, case["heads"], case["key_size"]) for seed in (1, 2))
    v = uniform(3, tokens, heads, case["value_size"])
    gates = Gates(uniform(4, tokens, heads), uniform(5, tokens, heads), uniform(6, heads) - 2, uniform(7, heads))
    states = uniform(8, size, heads, case["value_size"], case["key_size"])
    (pool,) = on_device(fork, states)
    with validated():
        wanted = gated_delta_rule(q, k, v, gates, states, starts, slots, padding=_padding(fork))
    got = theirs(
        fork, *on_device(fork, q, k, v), Gates(*on_device(fork, *gates)), pool, *on_device(fork, starts, slots)
    )
    close("the output of the live rows", got.cpu()[live], wanted[live], _TOLERANCE)
    close("the state pool", pool, states, _TOLERANCE)


_SPLITS = [
    _split_case([(1, 8, False), (3, 0, True)]),
    _split_case([(1, 0, True)]),
    _split_case([(1, 8, False), (1, 0, True)], padding_rows=1),
    _split_case([(1, 8, True)]),
    _split_case([(1, 0, True), (3, 0, True)]),
]
_DECODES = [{"new": 1, "slot": slot, "padded": padded} for slot, padded in ((2, False), (0, False), (0, True))]
_PROMPTS = [{**row, "new": new, "resumed": new == 2} for row, new in zip(_DECODES, (5, 2, 1), strict=True)]
_CONV = {"channels": 16, "width": 4, "bias": True, "silu": True}
_DELTA = {"heads": 1, "group": 2, "key_size": 16, "value_size": 16}

OPERATIONS = [
    Operation("gdn-split", _check_split, _SPLITS, _generate_split, _LEAST),
    *(
        Operation(
            name, partial(_check_conv, mode), [{"requests": rows, **_CONV}], partial(_generate_conv, mode), _LEAST
        )
        for name, mode, rows in (("conv-prefill", True, _PROMPTS), ("conv-update", False, _DECODES))
    ),
    Operation("delta-rule", _check_delta, [{"requests": _DECODES, **_DELTA}], _generate_delta, _LEAST),
]
