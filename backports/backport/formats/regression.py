"""The `regression` section of a patch set."""

from __future__ import annotations

from typing import Literal

from backport.formats.common import RelativePath, Stored


class Regression(Stored, frozen=True, kw_only=True):
    """The test that shows the bug.

    `harness` runs `tests` from the patch set's folder through the adapter's bridge. `pytest` runs `tests` that lie
    inside the fork, imported normally. `command` runs anything. `from_upstream` marks tests that came with a
    recorded commit: where they cannot run, the fix is unverified and not rejected.
    """

    kind: Literal["harness", "pytest", "command"] = "harness"
    tests: tuple[RelativePath, ...] = ()
    from_upstream: bool = False
    not_tested: tuple[str, ...] = ()
