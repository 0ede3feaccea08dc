"""Where a fork left upstream: by shared commits where there are any, and otherwise by the content of its files."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from backport.adapt.paths import fork_path
from backport.history.reader import Reader
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.read.target import Target
from backport.read.trees import GitTree

_UPSTREAM_NAMES = ("upstream/HEAD", "upstream/main", "upstream/master", "upstream")
_RAW = ("-r", "--raw", "--no-abbrev", "--no-renames")
_MOST_FORK_COMMITS = 20_000


class Stretch(Struct, frozen=True):
    """The commits that a fork does not descend from, newest first, and the shared ones that they start from."""

    commits: list[str]
    fork_points: list[str]


@dataclass
class Contents:
    """A fork's files as upstream's repository would name them: by its paths and its blob ids. Some may be `ignored`."""

    tree: Tree
    adapter: Adapter
    ignored: Collection[str] = ()
    _ids: dict[str, str | None] = field(default_factory=dict)

    def has(self, upstream_path: str, blob: str) -> bool:
        if upstream_path not in self._ids:
            self._ids[upstream_path] = self._blob_id(fork_path(upstream_path, self.adapter), len(blob))
        return self._ids[upstream_path] == blob

    def _blob_id(self, path: str, digits: int) -> str | None:
        if path in self.ignored:
            return None
        if isinstance(self.tree, GitTree):
            entry = self.tree.entries.get(path)
            if entry is None or len(entry[1]) == digits:
                return entry and entry[1]
        file = self.tree.read(path)
        return _id_of(file.data, digits) if file else None


@functools.lru_cache(maxsize=20_000)  # A scan compares the same files with many commits.
def _id_of(data: bytes, digits: int) -> str:
    return hashlib.new("sha1" if digits == 40 else "sha256", b"blob %d\0%b" % (len(data), data)).hexdigest()


def upstream_tip(reader: Reader, target: Target) -> str | None:
    """Upstream's newest commit. Where one repository holds both sides, its HEAD is the fork and cannot be that."""
    where = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    same = target.git and (target.git == reader.git or Reader(target.git).lines(*where) == reader.lines(*where))
    names = _UPSTREAM_NAMES if same else ("HEAD", "main", "master")
    return next(iter(reader.known([f"{name}^{{commit}}" for name in names])), None)


def shared_commits(reader: Reader, target: Target) -> list[str]:
    """Commits of the fork that upstream has too. Their ancestors are all the history that the two share."""
    if target.git is None or target.head is None:
        return []
    if reader.known([target.head]):
        return [target.head]
    return reader.known(Reader(target.git).lines("rev-list", f"--max-count={_MOST_FORK_COMMITS}", target.head))


def stretch(reader: Reader, tip: str, shared: Sequence[str]) -> Stretch:
    rows = reader.lines("rev-list", "--topo-order", "--boundary", "--stdin", stdin=[tip, *(f"^{c}" for c in shared)])
    found = Stretch([row for row in rows if row[0] != "-"], [row[1:] for row in rows if row[0] == "-"])
    if found.commits and not found.fork_points:
        reader.note_if_shallow()
    return found


def sides(reader: Reader, contents: Contents, old: str, new: str) -> tuple[int, int]:
    """Of the files that differ between two commits, how many the fork has as in the old one, and as in the new one."""
    rows = [_raw(row) for row in reader.lines("diff-tree", *_RAW, old, new)]
    return sum(contents.has(path, blob) for path, blob, _ in rows), sum(contents.has(path, b) for path, _, b in rows)


def likeness(reader: Reader, contents: Contents, tip: str, shared: Sequence[str]) -> list[tuple[str, int]]:
    """Upstream's main line, newest first, with how many more of the fork's files each commit has than the tip."""
    revisions = [tip, *(f"^{commit}" for commit in shared)]
    pairs = [
        row.split()[:2] for row in reader.lines("rev-list", "--first-parent", "--parents", "--stdin", stdin=revisions)
    ]
    gains: dict[str, int] = {}
    commit = ""
    for row in reader.lines("diff-tree", "--stdin", *_RAW, stdin=map(" ".join, pairs)):
        if row.startswith(":"):
            path, old, new = _raw(row)
            gains[commit] = gains.get(commit, 0) + contents.has(path, new) - contents.has(path, old)
        else:
            commit = row
    scores = [(tip, 0)]
    for commit, *parents in pairs:
        scores += [(parent, scores[-1][1] - gains.get(commit, 0)) for parent in parents]
    return scores


def _raw(row: str) -> tuple[str, str, str]:
    head, _, path = row.partition("\t")
    _, _, old, new, _ = head.split()
    return path, old, new
