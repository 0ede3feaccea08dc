"""The `regression` section of a patch set."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from msgspec import Meta

from backport.formats.common import RelativePath, Stored

Command = Annotated[str, Meta(min_length=1)] | Annotated[tuple[str, ...], Meta(min_length=1)]


class Regression(Stored, frozen=True, kw_only=True):
    """The test that shows the bug.

    `harness` runs `tests` from the patch set's folder through the adapter's bridge. `pytest` runs `tests` that lie
    inside the fork, imported normally. `command` runs `run`, and reads the report `junit` if there is one.

    The last two work on a scratch copy, which first gets `files` (a path in the fork for a file of the patch set) and
    is built with `build`. Their tests that fit a pattern of `shows_bug` have to fail with a message that fits the
    regular expression `fails_with`. `from_upstream` marks tests that came with a recorded commit: where they cannot
    run, the fix is unverified and not rejected.
    """

    kind: Literal["harness", "pytest", "command"] = "harness"
    tests: tuple[RelativePath, ...] = ()
    files: dict[RelativePath, RelativePath] = {}
    build: Command | None = None
    run: Command | None = None
    junit: RelativePath | None = None
    shows_bug: tuple[str, ...] = ()
    fails_with: Annotated[str, Meta(min_length=1)] | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    from_upstream: bool = False
    not_tested: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        foreign = {
            "harness": ("files", "build", "run", "junit", "shows_bug", "fails_with", "from_upstream"),
            "pytest": ("run", "junit"),
            "command": ("tests", "from_upstream"),
        }
        if given := [name for name in foreign[self.kind] if getattr(self, name)]:
            raise ValueError(f"a regression of kind `{self.kind}` takes no `{given[0]}`")
        needed = "run" if self.kind == "command" else "tests"
        if not getattr(self, needed):
            raise ValueError(f"a regression of kind `{self.kind}` needs `{needed}`")
        if self.kind == "command" and not self.junit and not self.fails_with:
            raise ValueError("needs `fails_with` or `junit`: an exit code alone does not say why a command failed")
        if self.kind == "command" and self.shows_bug and not self.junit:
            raise ValueError("`shows_bug` names the tests of a report, so it needs `junit`")
        try:
            re.compile(self.fails_with or "")
        except re.error as error:
            raise ValueError(f"`fails_with` is not a regular expression: {error}") from None
