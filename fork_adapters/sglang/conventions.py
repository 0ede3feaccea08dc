"""Finds the value of each convention by running the tree's code."""

from __future__ import annotations

from backport_harness import Fork
from backport_harness.conform.conventions import describe_writers, slot_zero_writers


def state_padding(fork: Fork) -> tuple[str, str]:
    writers = slot_zero_writers(fork)
    return "-1" if all(writers.values()) else "mixed" if any(writers.values()) else "0", describe_writers(writers)


PROBES = {"state-padding": state_padding}
