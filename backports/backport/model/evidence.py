"""What is known about one fix on one tree. These are facts: `decide.status` draws the conclusion."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from backport.result import CheckResult, FaultyCopy, FollowUp, HunkResult, Problem, Proof


class MergeEvidence(Struct, frozen=True):
    """What carrying the fix into the tree, in memory, showed.

    `newer_version` and `older_version` name another version of the same patch set that the tree has.
    `never_affected` is the patch set's own reason why this tree never had the bug, if its probes hold.
    `check_failures` are what the static checks found in a result without conflicts.
    """

    has_fix: bool = False
    newer_version: str | None = None
    older_version: str | None = None
    never_affected: str | None = None
    missing_prerequisites: Sequence[Problem] = ()
    conflicts: Sequence[Problem] = ()
    check_failures: Sequence[Problem] = ()
    hunks: Sequence[HunkResult] = ()
    left_out: Sequence[str] = ()


Sighting = Literal["unchanged", "intact", "amended", "gone", "undone", "altered"]
"""What became of the change that a record says was written.

- `unchanged`: its files are byte for byte as it left them.
- `intact`: they were edited, and its change is still there.
- `amended`: it is there once the changes of later records are taken out.
- `gone`: lines that it added are missing.
- `undone`: lines that it removed are back.
- `altered`: its own lines were changed into something else.
"""


class Reinstall(Struct, frozen=True):
    """An installer has replaced or removed the releases that a fix was written into, such as `engine 1.0`.

    `after` are the releases that took their place, and `paths` the fix's files that they had. `is_whole` says that
    the fix was written into no other distribution.
    """

    before: Sequence[str]
    after: Sequence[str]
    paths: Collection[str]
    is_whole: bool = True

    @property
    def is_uninstall(self) -> bool:
        return self.is_whole and not self.after


class RecordEvidence(Struct, frozen=True):
    """What the fix's record shows. `places` are the files, definitions or later fixes that the sighting is about.

    `edited` lists the record's files that have changed since. The other fields repeat what the record says.
    """

    sighting: Sighting
    places: Sequence[str] = ()
    edited: Sequence[str] = ()
    hunks: Sequence[HunkResult] = ()
    left_out: Sequence[str] = ()
    needs_review: bool = False
    faulty_copies: Sequence[FaultyCopy] = ()
    is_retired: bool = False
    reinstall: Reinstall | None = None

    @property
    def shows_fix(self) -> bool:
        return self.sighting in ("unchanged", "intact", "amended")

    @property
    def is_uninstalled(self) -> bool:
        return self.reinstall is not None and self.reinstall.is_uninstall

    @property
    def shows_loss(self) -> bool:
        return self.sighting in ("gone", "undone")


Commits = Mapping[str, str]
"""The titles of upstream commits by their ids, likeliest first."""


class HistoryEvidence(Struct, frozen=True):
    """What upstream's commits say about a fix that does not simply land.

    `causes` has an entry for each of the merge's first problems. `introduced_by` are the commits that wrote the faulty
    code, if the fork shows no trace of them. `is_only_behind` says that the fork's side of every conflict is upstream's
    own older code. `gaps` say what could not be read, and `ran_out` that the search ended before it was complete.
    """

    causes: Sequence[Commits] = ()
    introduced_by: Commits | None = None
    is_only_behind: bool = False
    gaps: Sequence[str] = ()
    ran_out: bool = False


class DescentEvidence(Struct, frozen=True):
    """The fork has what upstream had made of the fix's lines by its commit `base`.

    `is_taken_back` says that this is the code from before the fix again, although no commit calls itself a revert.
    `paths` are the fork's files that this speaks for.
    """

    base: str
    reworked_by: Commits
    is_taken_back: bool = False
    paths: Collection[str] = ()


class FixEvidence(Struct, frozen=True):
    """None means that nobody looked, and never counts as a no.

    `remark` is what the flow has to say of the fix's part in its run, and `obstacles` are further reasons why an
    attempt to get past a conflict failed. `rests_on_unwritten` says that the tree in which the fix was found has
    earlier fixes of the same run, which the fork does not. `is_synced` says that the fork carries the fix, and has
    since taken in upstream's code from after it, or a release that has it.
    """

    merge: MergeEvidence
    record: RecordEvidence | None = None
    history: HistoryEvidence | None = None
    descent: DescentEvidence | None = None
    reverted_by: FollowUp | None = None
    proof: Proof | None = None
    checks: Sequence[CheckResult] = ()
    follow_ups: Sequence[FollowUp] = ()
    faulty_copies: Sequence[FaultyCopy] = ()
    absorbed_by: str | None = None
    is_synced: bool = False
    resolver: str | None = None
    remark: str = ""
    obstacles: Sequence[Problem] = ()
    rests_on_unwritten: bool = False


class Policy(Struct, frozen=True):
    """What the user accepts. With `rejects_bad_proof` off, as in `verify`, a failed test leaves the status alone."""

    force: bool = False
    strict: bool = False
    require_proof: bool = False
    allow_reverted: bool = False
    rejects_bad_proof: bool = True
