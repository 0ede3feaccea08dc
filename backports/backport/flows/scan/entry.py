"""The outcome of a scan. `--json` prints it, so fields may be added and never removed."""

from __future__ import annotations

from msgspec import Struct

from backport.result import AdapterChoice, FollowUp, Method, Problem, Status, Verdict


class Entry(Struct, kw_only=True):
    """One upstream commit, planned alone against the fork. It starts with the fields of any other result.

    `prerequisites` has the likeliest cause of each problem. `fork_changed` names the files, or the definitions as
    `path:name`, that both the fix and the fork have changed. `declined` is the maintainer's reason not to take it.
    `rank` starts at 1 for the most pressing fix. `reverted` says that the fork lacks a fix that upstream took back.
    """

    fix: str
    status: Status
    method: Method | None = None
    proof: Verdict = "unverified"
    commit: None = None
    problems: list[Problem] = []
    follow_ups: list[FollowUp] = []
    upstream: str
    title: str
    reason: str = ""
    needs_review: bool = False
    files: list[str] = []
    has_test: bool = False
    prerequisites: list[str] = []
    fork_changed: list[str] = []
    declined: str | None = None
    partial: bool = False
    proof_reason: str = ""
    rank: int = 0
    ranked_for: list[str] = []
    reverted: bool = False

    @property
    def is_open(self) -> bool:
        return self.declined is None and not self.reverted and self.status not in ("present", "not-affected")


class Scanned(Struct, frozen=True):
    """`entries` are oldest first. `warnings` say what could not be read."""

    entries: list[Entry]
    adapter: AdapterChoice
    fork_point: str | None
    found_by: str
    tip: str
    warnings: list[str]
