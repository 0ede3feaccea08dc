"""What the runs of a regression showed, before a grade is drawn from them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from backport.result import Case, Run

Outcome = Literal["passed", "failed", "error", "skipped"]
Cause = Literal["behaviour", "machine", "new-name", "misfit", "ended"]
"""Why a test did not pass.

`behaviour`: the fork's code did the wrong thing. `machine`: a package, a GPU, a model or the like is not here.
`new-name`: the test relies on a name or signature that the fix brings. `misfit`: the test or one of its mocks expects
other code than the tree has. `ended`: the process died or ran past its time limit.
"""
LineKind = Literal["python", "import", "deletion", "jit", "native", "data"]
Line = tuple[str, int]
"""A path in the tree, and a line number."""


class Observed(Struct, frozen=True):
    """One test in one run. `shows_bug` is None where the regression does not say which of its tests do.

    `collected` is false where a whole file did not load, and `id` is then its path. `cause` is worked out only for
    tests that declare nothing, and `needs` names what the machine lacks if that is the cause. `lacked` is all that
    the test asked for in vain, even where it went on. Two failures with one `signature` are the same failure.
    `lines` are the traced lines that ran in this test.
    """

    id: str
    outcome: Outcome
    message: str = ""
    shows_bug: bool | None = None
    for_declared_reason: bool = False
    collected: bool = True
    cause: Cause | None = None
    needs: str | None = None
    lacked: frozenset[str] = frozenset()
    signature: str = ""
    raised_in_fork: bool = False
    lines: frozenset[Line] = frozenset()
    started_processes: bool = False

    @property
    def reason_for_skip(self) -> str:
        return "skipped: " + (self.message.partition("\n")[0] or "no reason given")


@dataclass
class Attempt:
    """`fault` says why the run as a whole does not count. `missing` lists the packages that Python lacks for it.

    `lines_on_import` are the traced lines that ran once for all tests, and `lacked_on_import` is the like.
    """

    command: list[str] = field(default_factory=list)
    cases: list[Observed] = field(default_factory=list)
    fault: str | None = None
    missing: list[str] = field(default_factory=list)
    loaded: dict[str, str] = field(default_factory=dict)
    substitutions: list[str] = field(default_factory=list)
    not_tested: list[str] = field(default_factory=list)
    sanitizer: list[str] | None = None
    device: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    lines_on_import: set[Line] = field(default_factory=set)
    lacked_on_import: set[str] = field(default_factory=set)

    def find(self, case_id: str) -> Observed | None:
        """The test with this id, or the file or folder around it that did not load."""
        around = (case for case in self.cases if not case.collected and _lies_in(case_id, case.id))
        return next((case for case in self.cases if case.id == case_id), None) or next(around, None)

    def had_working(self, later: Observed) -> bool:
        """Whether a test that fails in a later run passed in this one, or a file that does not load there loaded."""
        if later.collected:
            return any(case.id == later.id for case in self.having("passed"))
        return any(case.collected and _lies_in(case.id, later.id) for case in self.cases)

    def having(self, *outcomes: Outcome) -> list[Observed]:
        return [case for case in self.cases if case.outcome in outcomes]

    def as_run(self) -> Run:
        cases = [
            Case(id=case.id, outcome=case.outcome, shows_bug=bool(case.shows_bug), message=_shorten(case.message))
            for case in self.cases
        ]
        return Run(
            cases=cases,
            command=self.command,
            loaded=self.loaded,
            substitutions=self.substitutions,
            sanitizer=self.sanitizer,
        )


class ChangedLine(Struct, frozen=True):
    """A line of code that the fix writes, or the neighbour of lines that it deletes. It ran if one of `shown_by` did.

    `edit` numbers the stretches of the diff. Only `python` and `import` lines are sure to be seen when they run.
    """

    path: str
    line: int
    edit: int
    kind: LineKind
    shown_by: frozenset[int] = frozenset()
    definition: str | None = None


class ProofEvidence(Struct, frozen=True):
    """All the runs of one regression. `red` is None for a fix that the fork has already.

    `declared` is false for tests that do not say how they fail, such as upstream's. `upstream` repeats on upstream's
    own fixed tree the tests that failed in `green`. `python_files` are the changed files whose loading can be seen, and
    `only_python` says that the fix changes no other code. `built` says that a build ran before the tests.
    `packages` and `environment_notes` describe an environment of the tool's making. `advice` says how to get packages.
    """

    green: Attempt
    red: Attempt | None = None
    red_again: Attempt | None = None
    upstream: Attempt | None = None
    declared: bool = True
    changed: tuple[ChangedLine, ...] = ()
    python_files: tuple[str, ...] = ()
    only_python: bool = False
    built: bool = False
    not_tested: tuple[str, ...] = ()
    packages: dict[str, str] = {}
    environment_notes: tuple[str, ...] = ()
    advice: str | None = None


def _lies_in(case_id: str, holder: str) -> bool:
    """Whether a test lies in this class, file or folder."""
    return case_id.startswith((f"{holder}::", f"{holder}/")) or holder in ("", ".")


def _shorten(message: str, limit: int = 1000) -> str:
    return message if len(message) <= limit else f"{message[:limit]} …"
