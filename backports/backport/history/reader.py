"""Reads upstream's history within a limit on work, and notes what it could not read.

The limit counts commits and lines, not seconds, so that a busy machine gives the same answer as an idle one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from backport.history.edits import Commit, Edit, read_edits
from backport.system.git import Completed, Git

# A partial clone would otherwise fetch each old file by itself, which takes minutes. Git before 2.45 may not know the
# first variable, and the second leaves it no transport.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# No line of a diff starts with NUL, and no message holds one. The dot keeps the closing NUL off the start of a line.
_FORMAT = "--format=%x00%H%n%B.%x00"
_DIFF = ("-r", "-p", "-U1", "-M", "-l2000", "--src-prefix=a/", "--dst-prefix=b/", "--no-ext-diff", "--no-textconv")
_MOST_UNREADABLE_COMMITS = 20

SHALLOW = "Upstream's history is shallow. Run `git fetch --unshallow` there."
PARTIAL = "Upstream's clone lacks old file contents. Run `git fetch --refetch --no-filter` there, or clone it in full."
RAN_OUT = "The search of upstream's history reached its limit, so commits may be missing."

# Work is counted in commits visited. Starting git, and reading its output, are priced in the same unit.
WORK_FOR_A_FIX = 1_000_000
UNLIMITED = math.inf
_WORK_FOR_A_PROCESS = 200
_OUTPUT_BYTES_PER_UNIT = 200


class Reader:
    """No call fails. A short answer leaves its reason in `gaps`, worded as advice."""

    def __init__(self, git: Git, work: float = WORK_FOR_A_FIX) -> None:
        self.git = git
        self.gaps: list[str] = []
        self.allow(work)

    def allow(self, work: float = WORK_FOR_A_FIX) -> None:
        """Starts the limit afresh."""
        self._work_left = work

    def spend(self, work: int) -> bool:
        """Counts work that is about to be done. Returns whether the limit allows it."""
        self._work_left -= work
        if self.ran_out:
            self.note(RAN_OUT)
        return not self.ran_out

    @property
    def ran_out(self) -> bool:
        return self._work_left < 0

    def note(self, gap: str) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)

    def run(self, *args: str, stdin: Iterable[str] = ()) -> Completed:
        lines = [f"{line}\n" for line in stdin]
        if not self.spend(_WORK_FOR_A_PROCESS + len(lines)):
            return Completed(-1, b"", "")
        done = self.git.attempt(*args, stdin="".join(lines).encode(), env=_OFFLINE)
        self.spend(len(done.out) // _OUTPUT_BYTES_PER_UNIT)
        return done

    def lines(self, *args: str, stdin: Iterable[str] = ()) -> list[str]:
        """Only whole lines, so that output which was cut short holds no half of an id."""
        return self.run(*args, stdin=stdin).out.decode(errors="replace").split("\n")[:-1]

    def known(self, names: Sequence[str]) -> list[str]:
        """The full ids of those commits that the repository has."""
        rows = self.lines("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=names) if names else []
        return [row.split()[0] for row in rows if row.endswith(" commit")]

    def note_if_shallow(self) -> None:
        if self.lines("rev-parse", "--is-shallow-repository") == ["true"]:
            self.note(SHALLOW)

    def commits(self, *options: str, revisions: Iterable[str]) -> list[Commit]:
        done = self.run("rev-list", "--no-commit-header", _FORMAT, *options, "--stdin", stdin=revisions)
        return [commit for commit, _ in _records(done.out)]

    def edits(self, commits: Sequence[str], paths: Iterable[str] = ()) -> list[Edit]:
        """What these commits did to these files, or to all. Merges and commits without a parent show nothing."""
        pathspecs = [f":(top,literal){path}" for path in paths]
        edits: list[Edit] = []
        for _ in range(_MOST_UNREADABLE_COMMITS):
            if not commits:
                break
            done = self.run("diff-tree", "--stdin", "--always", _FORMAT, *_DIFF, "--", *pathspecs, stdin=commits)
            records = _records(done.out)
            edits += [edit for commit, diff in records if diff for edit in read_edits(commit, diff)]
            if done.code <= 0:
                break
            self.note(PARTIAL)
            commits = commits[len(records) + 1 :]
        return edits


def _records(out: bytes) -> list[tuple[Commit, bytes]]:
    records = []
    for record in (b"\n" + out).split(b"\n\0")[1:]:
        head, closed, diff = record.partition(b".\0")
        if closed:
            name, _, message = head.decode(errors="replace").partition("\n")
            records.append((Commit(name, message), diff.strip(b"\n")))
    return records
