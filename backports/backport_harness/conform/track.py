"""The static rows of a prefill graph, the checkpoint scatter and the prefix restore."""

from __future__ import annotations

from random import Random

import torch

from backport_harness.conform.model import Case, Operation, bridged, close, on_device, same, validated
from backport_harness.fork import Fork
from backport_kernels.sample import uniform
from backport_kernels.track import reference
from backport_kernels.track.inputs import Request, live_rows, static_rows

_CHUNK = 8
_LEAST = {"new": 1, "rows": 1, "history": 1, "channels": 1}


def _generate_rows(random: Random) -> Case:
    def batch() -> list[Case]:
        count = random.randint(1, rows)
        return [{"new": random.choice([1, 8, 11]), "context": random.choice([0, _CHUNK])} for _ in range(count)]

    rows = random.choice([1, 3, 4])
    return {"batches": [batch() for _ in range(random.randint(1, 3))], "rows": rows}


def _check_rows(fork: Fork, case: Case) -> None:
    runner_class, capacity = bridged(fork, "track", "Runner"), case["rows"]
    batches = [
        [Request(1 + index, row["context"], row["new"], 1 + capacity + index) for index, row in enumerate(batch)]
        for batch in case["batches"]
    ]
    wanted = static_rows(capacity)
    with validated():
        for batch in batches:
            reference.load_batch(wanted, live_rows(batch, _CHUNK))
    runner = runner_class(fork, capacity, max(sum(request.extend_len for request in batch) for batch in batches) + 3)
    for batch in batches:
        runner.load(live_rows(batch, _CHUNK, fork.device))
    for name, got in runner.rows()._asdict().items():
        # Nothing reads the tracked length of a row whose mask is clear.
        rows = len(batches[-1]) if name == "track_seqlens" else capacity
        same(f"{name} as a replay reads it", got[:rows].tolist(), getattr(wanted, name)[:rows].tolist())


def _sizes(random: Random) -> Case:
    return {"history": random.choice([1, 3]), "channels": random.choice([8, 33, 1030])}


def _generate_scatter(random: Random) -> Case:
    slots = random.sample(range(6), random.randint(1, 4))
    rows = [{"slot": slot, "first_token": random.randrange(9), "tracked": random.random() < 0.7} for slot in slots]
    return {"requests": rows, **_sizes(random)}


def _check_scatter(fork: Fork, case: Case) -> None:
    theirs, rows = bridged(fork, "short_conv", "scatter"), case["requests"]
    slots, firsts, mask = (torch.tensor([row[key] for row in rows]) for key in ("slot", "first_token", "tracked"))
    positions = firsts[:, None] + torch.arange(case["history"])
    pool = uniform(1, int(slots.max()) + 2, case["history"], case["channels"])
    arguments = (pool, uniform(2, int(positions.max()) + 1, case["channels"]), positions, mask, slots)
    copies = on_device(fork, *arguments)
    with validated():
        reference.scatter(*arguments)
    theirs(fork, *copies)
    close("the state pool", copies[0], pool)


def _generate_restore(random: Random) -> Case:
    slots = random.sample(range(4), random.randint(1, 3))
    return {"requests": [{"checkpoint": random.randint(4, 7), "slot": slot} for slot in slots], **_sizes(random)}


def _check_restore(fork: Fork, case: Case) -> None:
    theirs = bridged(fork, "state_pool", "restore")
    checkpoints, slots = (torch.tensor([row[key] for row in case["requests"]]) for key in ("checkpoint", "slot"))
    pool = uniform(1, int(torch.maximum(checkpoints, slots).max()) + 2, case["history"], case["channels"])
    copies = on_device(fork, pool, checkpoints, slots)
    with validated():
        reference.restore(pool, checkpoints, slots)
    theirs(fork, *copies)
    close("the state pool", copies[0], pool)


_WHOLE_CHUNK = {"new": _CHUNK, "context": 0}
_ROWS = [{"batches": [[_WHOLE_CHUNK] * count for count in counts], "rows": 4} for counts in ((2,), (2, 1))]
_SCATTERED = [{"slot": 3, "first_token": 5, "tracked": True}, {"slot": 1, "first_token": 0, "tracked": False}]
_SIZES = {"history": 3, "channels": 8}
_RESTORES = [{"requests": [{"checkpoint": 3, "slot": 1}], **_SIZES}]

OPERATIONS = [
    Operation("track-rows", _check_rows, _ROWS, _generate_rows, _LEAST),
    Operation("track-scatter", _check_scatter, [{"requests": _SCATTERED, **_SIZES}], _generate_scatter, _LEAST),
    Operation("track-restore", _check_restore, _RESTORES, _generate_restore, _LEAST),
]
