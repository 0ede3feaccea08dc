"""What SGLang needs from packages that an unbuilt tree comes without."""

from __future__ import annotations

from backport_harness import Fork
from backport_harness.props import supply_rearrange


def prepare(fork: Fork) -> None:
    supply_rearrange(fork)
