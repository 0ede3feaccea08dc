"""Reads upstream's history within a time limit, and notes what it could not read."""

from __future__ import annotations

import time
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
SLOW = "The search of upstream's history stopped at its time limit, so commits may be missing."


class Reader:
    """No call fails. A short answer leaves its reason in `gaps`, worded as advice."""

    def __init__(self, git: Git, seconds: float) -> None:
        self.git = git
        self.gaps: list[str] = []
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        """Start the time limit afresh."""
        self._deadline = time.monotonic() + seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    def note(self, gap: str) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)

    def run(self, *args: str, stdin: Iterable[str] = ()) -> Completed:
        done = Completed(-1, b"", "")
        if not self.expired:
            lines = "".join(f"{line}\n" for line in stdin).encode()
            done = self.git.attempt(*args, stdin=lines, env=_OFFLINE, timeout=self._deadline - time.monotonic())
        if done.code < 0:
            self.note(SLOW)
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
            if done.code < 0:
                del records[-1:]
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
