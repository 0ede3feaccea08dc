"""A stretch of upstream's history, indexed by file, that says which commit wrote or removed a line.

Lines are followed by content rather than by number. That needs no shared history, and sees deletions too.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from backport.history.edits import Edit
from backport.history.reader import Reader


class Ledger:
    """`commits` are newest first, and no parent comes before its child."""

    def __init__(self, reader: Reader, commits: Sequence[str]) -> None:
        self.reader = reader
        self.commits = commits
        self.age = {commit: position for position, commit in enumerate(commits)}
        self._by_path: dict[str, list[Edit]] = defaultdict(list)
        self._by_commit: dict[str, list[Edit]] = {}
        self._by_word: dict[bytes, list[Edit]] = {}
        self._complete = False

    def fill(self, edits: Iterable[Edit]) -> None:
        """Take every edit of every commit, in order, after which git is not asked again."""
        for edit in edits:
            self._by_commit.setdefault(edit.commit.id, []).append(edit)
            for path in {edit.old_path, edit.new_path}:
                if path:
                    self._by_path[path].append(edit)
        self._complete = True

    def load(self, paths: Iterable[str]) -> None:
        """Read several files' history in one pass."""
        wanted = [] if self._complete else sorted({path for path in paths if path not in self._by_path})
        if not wanted:
            return
        self._by_path.update({path: [] for path in wanted})
        for edit in self.reader.edits(self.commits, wanted):
            for path in {edit.old_path, edit.new_path}:
                if path in wanted:
                    self._by_path[path].append(edit)

    def holding(self, word: bytes) -> list[Edit] | None:
        """The edits that have this word or are to a file of its name. None unless the ledger was filled."""
        if not self._complete:
            return None
        if word not in self._by_word:
            edits = (edit for edits in self._by_commit.values() for edit in edits)
            named = {path for path in self._by_path if word in os.fsencode(path)}
            self._by_word[word] = [edit for edit in edits if word in edit.text or (named and edit.path in named)]
        return self._by_word[word]

    def forget_parses(self) -> None:
        """Frees what was worked out from the edits' text, which takes several times as much memory as that."""
        for edit in (edit for edits in self._by_commit.values() for edit in edits):
            edit.forget_parse()

    def whole(self, commit: str) -> list[Edit]:
        """Everything that one commit did."""
        if commit not in self._by_commit and not self._complete:
            self._by_commit[commit] = self.reader.edits([commit])
        return self._by_commit.get(commit, [])

    def before(self, path: str, commit: str | None = None) -> Iterator[Edit]:
        """The edits that made the file what it was just before this commit, newest first, through renames."""
        self.load([path])
        age = self.age.get(commit or "", -1)
        for edit in self._by_path.get(path, ()):
            if self.age[edit.commit.id] > age and edit.new_path == path:
                edit = self._with_rename(edit)
                yield edit
                if edit.old_path != path:
                    yield from self.before(edit.old_path, edit.commit.id) if edit.old_path else ()
                    return

    def after(self, path: str, commit: str | None = None) -> Iterator[Edit]:
        """The edits to the file since this commit, oldest first, through renames."""
        self.load([path])
        age = self.age.get(commit or "", len(self.commits))
        for edit in reversed(self._by_path.get(path, ())):
            if self.age[edit.commit.id] < age and edit.old_path == path:
                edit = self._with_rename(edit)
                yield edit
                if edit.new_path != path:
                    yield from self.after(edit.new_path, edit.commit.id) if edit.new_path else ()
                    return

    def writer(self, line: bytes, path: str, commit: str | None = None) -> Edit | None:
        """The last edit before this commit that gave the file this squeezed line."""
        return next((edit for edit in self.before(path, commit) if edit.balance[line] > 0), None)

    def versions(self, edit: Edit) -> tuple[bytes, bytes]:
        """The whole file before and after an edit. A side is empty if there is no file, or the clone lacks it."""
        sides = (f"{edit.commit.id}^", edit.old_path), (edit.commit.id, edit.new_path)
        before, after = (self.reader.run("cat-file", "blob", f"{at}:{path}").out if path else b"" for at, path in sides)
        return before, after

    def _with_rename(self, edit: Edit) -> Edit:
        """In the history of one path, a rename looks like a new or a deleted file."""
        if edit.old_path and edit.new_path:
            return edit
        same = (other for other in self.whole(edit.commit.id) if edit.path in (other.old_path, other.new_path))
        return next(same, edit)
