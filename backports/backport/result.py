"""The answer for one fix on one target. `--json` prints these, so fields may be added and never removed."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

Status = Literal[
    "applied",
    "applies",
    "present",
    "outdated",
    "not-affected",
    "conflict",
    "needs-prerequisite",
    "broken",
    "rejected",
    "reverted",
]
Method = Literal["exact", "adapted", "resolved"]
LEFT_OUT = "left-out"
"""The rule of a hunk that edits code which the fork never had."""
Verdict = Literal["proven", "passes", "not-red", "still-red", "error", "unverified"]


class Problem(Struct, kw_only=True):
    """One reason to stop. `commits` are the upstream commits that bring what is lacking, likeliest first.

    `line_merge` is the diff that git would have made, where the tool stopped at lines that merge cleanly.
    """

    kind: str
    message: str
    path: str | None = None
    line: int | None = None
    definition: str | None = None
    symbol: str | None = None
    hint: str | None = None
    commits: list[str] = []
    subjects: dict[str, str] = {}
    upstream_diff: str | None = None
    fork_code: str | None = None
    line_merge: str | None = None


class FollowUp(Struct, kw_only=True):
    """A later upstream commit that reverts the fix or repairs it."""

    commit: str
    subject: str
    kind: Literal["reverts", "repairs", "mentions"]
    reason: str


class HunkResult(Struct, kw_only=True):
    """How one hunk or edit was settled: `method` is how much judgement it took, and `rule` names the step.

    `note` says what was left out, or what upstream's history showed. Where the tool overruled a clean merge by lines,
    `line_merge` is the diff that git would have made.
    """

    path: str
    method: Method
    rule: str
    definition: str | None = None
    line: int | None = None
    note: str | None = None
    line_merge: str | None = None


class Case(Struct, kw_only=True):
    """One test. `shows_bug` is false for a control, which has to pass without the fix too."""

    id: str
    outcome: Literal["passed", "failed", "error", "skipped"]
    shows_bug: bool = False
    message: str = ""


class Run(Struct, kw_only=True):
    """One run of a regression. `loaded` maps the target's files that ran to their SHA-256."""

    cases: list[Case] = []
    command: list[str] = []
    loaded: dict[str, str] = {}
    substitutions: list[str] = []
    sanitizer: list[str] | None = None

    def count(self, outcome: str) -> int:
        return sum(case.outcome == outcome for case in self.cases)


class ChangedLines(Struct, kw_only=True):
    """A run of lines that the fix writes, counted from 1 in the fixed file, and whether a passing test ran it."""

    path: str
    first: int
    last: int
    ran: bool
    definition: str | None = None


class OwnTest(Struct, kw_only=True):
    """A test from `--test` or `--test-writer`. `sources` has each file's text by its path, and `writer` the command."""

    tests: list[str]
    sources: dict[str, str]
    writer: str | None = None


class Observation(Struct, kw_only=True):
    """Something seen of a fix that has no proof. It is no proof either. `holds` is None where it could not be seen."""

    kind: Literal["same-as-upstream", "imports", "existing-tests"]
    holds: bool | None
    message: str


class Proof(Struct, kw_only=True):
    """`red` is the run without the fix and `green` the run with it, whatever their outcomes were.

    `red_again` repeats the failing tests without the fix, after `green`. `summary` says in one line what ran, what did
    not and why. `hint` is what to do for a better grade. With `--env`, `packages` has every installed version,
    and `environment_notes` says where those differ from what the fork asks for.
    """

    verdict: Verdict
    reason: str = ""
    red: Run | None = None
    green: Run | None = None
    device: str | None = None
    versions: dict[str, str] = {}
    not_tested: list[str] = []
    changed_lines: list[ChangedLines] = []
    red_again: Run | None = None
    summary: str = ""
    hint: str | None = None
    packages: dict[str, str] = {}
    environment_notes: list[str] = []
    own_test: OwnTest | None = None
    observations: list[Observation] = []


class CheckResult(Struct, kw_only=True):
    """One of the fork's own checks from backport.yaml."""

    name: str
    command: list[str]
    exit_code: int
    output: str = ""


class FileDigests(Struct, kw_only=True):
    """SHA-256 before and after. None means that the file is absent."""

    path: str
    before: str | None
    after: str | None


class AdapterChoice(Struct, kw_only=True):
    name: str
    reason: str


class FaultyCopy(Struct, kw_only=True):
    """The fork's own copy of a function that the fix repairs. It has the fix's old lines, unless it was `fixed` too."""

    path: str
    definition: str
    line: int
    copy_of: str
    fixed: bool = False


class Result(Struct, kw_only=True):
    """`partial` says that some of the fix's code is among the files that were `left_out`.

    `reworked_by` has the titles, by commit, of upstream's later changes to the fix's lines, which the fork has too.
    `retirable` says that a sync or an upgrade has brought a carried fix in, so that `backport retire` would end it.
    """

    fix: str
    status: Status
    method: Method | None = None
    proof: Verdict = "unverified"
    commit: str | None = None
    problems: list[Problem] = []
    follow_ups: list[FollowUp] = []
    title: str = ""
    reason: str = ""
    needs_review: bool = False
    adapter: AdapterChoice | None = None
    upgrades: str | None = None
    absorbed_by: str | None = None
    hunks: list[HunkResult] = []
    files: list[FileDigests] = []
    left_out: list[str] = []
    diff: str = ""
    evidence: Proof = field(default_factory=lambda: Proof(verdict="unverified", reason="no regression was run"))
    checks: list[CheckResult] = []
    forced: bool = False
    resolver: str | None = None
    record: str | None = None
    partial: bool = False
    faulty_copies: list[FaultyCopy] = []
    reworked_by: dict[str, str] = {}
    retirable: bool = False
