"""Finds the upstream commit whose code a fork last took in, by a merge, a rebase, a squash or a new release."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from backport.history.lineage import Contents, likeness, shared_commits, sides, stretch, upstream_tip
from backport.history.reader import Reader
from backport.read.target import Target

_MOST_MERGES = 200
_RECENT_COMMITS = 50


@dataclass
class Syncs:
    """`reader` reads upstream. `contents` are the fork's files, less any that would show a carried fix for a sync."""

    reader: Reader
    target: Target
    contents: Contents
    _scores: list[tuple[str, int]] = field(default_factory=list)

    @cached_property
    def tip(self) -> str | None:
        return upstream_tip(self.reader, self.target)

    def by_ancestry(self, commit: str) -> str | None:
        """The newest commit that the fork shares with upstream, if that is `commit` or comes after it."""
        target = self.target
        if not (target.git and target.head and is_ancestor(Reader(target.git), commit, target.head)):
            return None
        return next((shared for shared in self._last_shared if is_ancestor(self.reader, commit, shared)), None)

    @cached_property
    def _last_shared(self) -> list[str]:
        if self.tip is None:
            return []
        lacking = stretch(self.reader, self.tip, shared_commits(self.reader, self.target))
        return lacking.fork_points if lacking.commits else [self.tip]

    def by_content(self, commit: str) -> str | None:
        """The commit of which the fork has the most files, if that is `commit` or comes after it."""
        likest = self.likest_since(commit)
        return likest if likest and is_ancestor(self.reader, commit, likest) else None

    def has_caught_up_with(self, commit: str) -> bool:
        """Whether the fork has most of upstream's latest changes up to `commit`, which a few picks do not give."""
        earlier = self.reader.lines("rev-list", "--first-parent", f"--max-count={_RECENT_COMMITS}", commit)[-1:]
        as_before, as_now = sides(self.reader, self.contents, earlier[0], commit) if earlier else (0, 0)
        return as_now > as_before

    def likest_since(self, commit: str) -> str | None:
        """The oldest of the commits most like the fork on upstream's main line, from just before `commit` on."""
        if self.tip is None:
            return None
        oldest = self._scores[-1][0] if self._scores else None
        if oldest is None or oldest == commit or not is_ancestor(self.reader, oldest, commit):
            self._scores = likeness(self.reader, self.contents, self.tip, self.reader.known([f"{commit}^"]))
        return max(reversed(self._scores), key=lambda row: row[1])[0]


def merged_upstream(fork: Reader, head: str, commit: str, record_name: str) -> str | None:
    """Upstream's side of the fork's latest merge that brought `commit` along, from the fork's repository alone.

    The fork's own branches are told from upstream's by the fix's record, which only they have in their history.
    """
    if not is_ancestor(fork, commit, head):
        return None
    options = ("--topo-order", "--merges", "--parents", "--ancestry-path", f"--max-count={_MOST_MERGES}")
    recording = fork.lines("rev-list", "--fixed-strings", f"--grep={record_name}", head, f"^{commit}")
    recording += fork.lines("rev-list", "--full-history", head, f"^{commit}", "--", f":(glob)**/{record_name}")[-1:]
    for row in fork.lines("rev-list", *options, f"{commit}..{head}") if recording else ():
        for parent in row.split()[1:]:
            if is_ancestor(fork, commit, parent) and not any(is_ancestor(fork, own, parent) for own in recording):
                return parent
    return None


def is_ancestor(reader: Reader, older: str, newer: str) -> bool:
    """A commit counts as its own ancestor."""
    return reader.run("merge-base", "--is-ancestor", older, newer).code == 0
