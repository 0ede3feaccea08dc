"""Installs the hooks, and proves that they hold on this version of Triton."""

from __future__ import annotations

import functools
import os

from backport_harness.errors import HarnessFault
from backport_harness.ledger import LEDGER


@functools.cache
def install() -> None:
    """TRITON_INTERPRET has to be 1 when Triton is first imported."""
    os.environ["TRITON_INTERPRET"] = "1"
    import triton

    substitutions, not_tested = set(LEDGER.substitutions), set(LEDGER.not_tested)
    try:
        from backport_harness.interpreter import bounds, floats, launches, libdevice, planted

        launches.install()
        floats.install()
        libdevice.install()
        bounds.install()
        planted.prove_hooks()
    except Exception as error:
        raise HarnessFault(
            f"the harness's hooks do not hold on Triton {triton.__version__} (3.6 and 3.9 are tested): {error!r}. "
            "Run the tests with Triton 3.6 or later, through --env or --python"
        ) from error
    # What the planted kernels needed is no part of the fork's run.
    LEDGER.substitutions, LEDGER.not_tested = substitutions, not_tested
    LEDGER.substitutions.add("Triton kernels run in its CPU interpreter, with every load and store bounds-checked")
