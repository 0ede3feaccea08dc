"""What upstream's commits between the two releases did to the files of a patch."""

from __future__ import annotations

import functools
import os
import posixpath
from collections import Counter
from collections.abc import Iterable

from backport.adapt.paths import package_path
from backport.flows.bases import Base
from backport.history.edits import Edit, telling
from backport.history.reader import Reader
from backport.model.adapter import Adapter
from backport.model.change import FileChange
from backport.model.evidence import Commits
from backport.model.outcome import Conflict
from backport.model.tree import File, Tree
from backport.patch.patchfile.images import has_id
from backport.system.git import Git

_MOST_RENAMES = 10
_MOST_COMMITS = 5


class UpstreamHistory:
    """Finds the two releases in each file's history by its content, so that neither has to be a revision.

    Paths are those of the new release.
    """

    def __init__(self, git: Git, base: Base, new: Tree, adapter: Adapter) -> None:
        self.reader, self._base, self._new, self._adapter = Reader(git), base, new, adapter
        self._edits = functools.cache(self._read_edits)

    def causes(self, conflict: Conflict) -> Commits:
        """The commits that changed the conflict's lines, or took its file away. Likeliest first."""
        edits = self._edits(conflict.upstream_path or conflict.path)
        old, new = (set(telling(side.split(b"\n"))) for side in (conflict.base, conflict.fork))
        if not old and not new:
            return _titles([edit for edit in edits if edit.new_path is None] or edits)
        return _likeliest(edits, added=new - old, removed=old - new)

    def brought_by(self, file: FileChange) -> Commits:
        """The commits that made the same change as the patch does."""
        old, new = (Counter(telling((side or b"").split(b"\n"))) for side in (file.old, file.new))
        return _likeliest(self._edits(file.path), added=set(new - old), removed=set(old - new))

    def renamed_to(self, path: str) -> str | None:
        """The new release's name for a file that upstream renamed, in one step or in several."""
        theirs = self._upstream_path(path)
        self.reader.allow()
        for _ in range(_MOST_RENAMES):
            commits = self.reader.lines("log", "--all", "-1", "--format=%H", "--diff-filter=D", "--", _literal(theirs))
            listing = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", "--no-commit-id")
            words = os.fsdecode(self.reader.run(*listing, commits[0]).out).split("\0") if commits else []
            if not (theirs := dict(zip(words[1::3], words[2::3], strict=False)).get(theirs, "")):
                return None
            inner = package_path(theirs, self._adapter)
            if found := [one for one in (self._adapter.locate(inner), theirs) if self._new.read(one)]:
                return found[0]
        return None

    def _upstream_path(self, path: str) -> str:
        inner = package_path(path, self._adapter)
        is_packaged = inner.partition("/")[0] in self._adapter.packages
        return posixpath.join(self._adapter.upstream_root, inner) if is_packaged else path

    def _read_edits(self, path: str) -> list[Edit]:
        """Newest first. There are none unless upstream once had the file as the old release has it."""
        theirs = self._upstream_path(path)
        old, new = self._base.tree.read(self._base.locate(theirs)), self._new.read(path)
        self.reader.allow()
        log = ("log", "--all", "--topo-order", "--format=%H", "--raw", "--no-abbrev", "--no-renames", "--no-color")
        commits: list[str] = []
        commit, is_in_new_release = "", False
        for row in self.reader.lines(*log, "--", _literal(theirs)):
            if not row.startswith(":"):
                commit = row or commit
                continue
            before, after = row.split()[2:4]
            if not is_in_new_release and _is_blob(new, after):
                commits, is_in_new_release = [], True
            commits.append(commit)
            if _is_blob(old, before):
                return self.reader.edits(commits, [theirs])
        return []


def _literal(path: str) -> str:
    return f":(top,literal){path}"


def _is_blob(file: File | None, blob_id: str) -> bool:
    return has_id(file.data, blob_id) if file else not blob_id.strip("0")


def _likeliest(edits: Iterable[Edit], *, added: set[bytes], removed: set[bytes]) -> Commits:
    """The commits that added and removed most of these lines."""
    shared = {
        edit: sum(edit.balance[line] > 0 for line in added) + sum(edit.balance[line] < 0 for line in removed)
        for edit in edits
    }
    return _titles(sorted((edit for edit in shared if shared[edit]), key=lambda edit: -shared[edit]))


def _titles(edits: list[Edit]) -> Commits:
    return {edit.commit.id: edit.commit.title for edit in edits[:_MOST_COMMITS]}
