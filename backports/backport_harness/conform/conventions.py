"""The entry point of `backport adapter check`: what the tree's code does, for each convention that has a probe."""

from __future__ import annotations

from collections.abc import Callable

from backport_harness.conform.model import bridged, int32, on_device
from backport_harness.errors import Absent, HarnessFault
from backport_harness.fork import Fork
from backport_harness.report import describe_error
from backport_kernels.delta_rule.inputs import Gates
from backport_kernels.sample import uniform

Probe = Callable[[Fork], tuple[str, str]]
"""Runs the tree's code, and gives the convention's value and what it saw."""


def observe(fork: Fork) -> dict[str, dict[str, str]]:
    """Each adapter's `conventions.py` may have `PROBES`. A nearer adapter's takes the place of a farther one's."""
    probes: dict[str, Probe] = {}
    for module in reversed(fork.bridges_named("conventions")):
        probes |= module.PROBES
    return {name: _observe(fork, probe) for name, probe in probes.items()}


def _observe(fork: Fork, probe: Probe) -> dict[str, str]:
    try:
        value, seen = probe(fork)
    except Absent as absence:
        return {"absent": str(absence)}
    except Exception as error:
        return {"error": describe_error(error)}
    return {"value": value, "seen": seen}


def slot_zero_writers(fork: Fork) -> dict[str, bool]:
    """For probes of the padding convention: whether each decode kernel takes slot 0 for a live one."""

    def convolution(slot: int) -> bool:
        before = uniform(1, 2, 3, 16).mT
        x, weight, pool, slots = on_device(fork, uniform(2, 1, 16), uniform(3, 16, 4), before, int32([slot]))
        bridged(fork, "causal_conv", "update")(fork, x, weight, None, pool, slots)
        return not pool.cpu().equal(before)

    def recurrence(slot: int) -> bool:
        before = uniform(1, 2, 1, 16, 16)
        q, pool, *batch = on_device(fork, uniform(2, 1, 1, 16), before, int32([0, 1]), int32([slot]))
        gates = Gates(*on_device(fork, uniform(3, 1, 1), uniform(4, 1, 1), uniform(5, 1), uniform(6, 1)))
        bridged(fork, "delta_rule", "gated_delta_rule")(fork, q, q, q, gates, pool, *batch)
        return not pool.cpu().equal(before)

    kernels = {"the convolution": convolution, "the recurrent kernel": recurrence}
    if idle := [name for name, writes in kernels.items() if not writes(1)]:
        raise HarnessFault(f"{idle[0]} does not write slot 1 either, so the bridge does not call it rightly")
    return {name: writes(0) for name, writes in kernels.items()}


def describe_writers(writers: dict[str, bool]) -> str:
    return ", ".join(f"{name} {'writes' if writes else 'skips'} slot 0" for name, writes in writers.items())
