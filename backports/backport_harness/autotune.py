"""Turns Triton's autotuner off.

It cannot time an interpreted kernel. On a GPU it compiles for minutes, and could give red and green different kernels.
"""

from __future__ import annotations

import functools
from typing import Any

from triton.runtime.autotuner import Autotuner

from backport_harness.interpreter.wrapping import Function, wrap
from backport_harness.ledger import LEDGER


@functools.cache
def keep_first_configuration() -> None:
    wrap(Autotuner, "run", _run)


def _run(original: Function, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(tuner.configs) > 1:
        LEDGER.substitutions.add("triton.autotune: only the first configuration runs")
        tuner.configs = tuner.configs[:1]
    return original(tuner, *args, **kwargs)
