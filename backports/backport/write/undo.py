"""Takes back what a journal describes, and nothing that someone else has done since. It can be cut short and rerun."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from backport.model.paths import check_path, parents
from backport.model.tree import SYMLINK, File
from backport.read.entries import Entry, read_index, tree_entries
from backport.read.trees import read_file
from backport.system import disk
from backport.system.git import Git
from backport.write.commits import move_ref, writing_git
from backport.write.index import release_index, update_index
from backport.write.journal import Attempt, Intent, Item, Journal, fingerprint

_REF_LOCK_SECONDS = 1


@dataclass
class Undone:
    """`left` are files that hold both our write and a later edit. `kept` is a folder of versions set aside."""

    restored: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    kept: Path | None = None


def undo(journal: Journal, overruled: Collection[str] = ()) -> Undone:
    """`overruled` files are restored whatever they hold, which is then set aside: a commit hook has had them."""
    target, intent = journal.target, journal.intent()
    # A journal can arrive with a copied or downloaded folder. Then it has no say over anything outside.
    native = journal.folder.stat().st_ino == intent.inode
    items = {number: item for number, item in enumerate(intent.items) if native or not item.path.startswith("/")}
    folders = [name for name in map(os.fsdecode, intent.new_folders) if native or not name.startswith("/")]
    for path in (*folders, *(item.path for item in items.values())):
        if not path.startswith("/"):
            check_path(path)

    committed = _undo_commits(journal, intent) if target.git and intent.ref else set()
    if target.git and not intent.new_ref:
        committed |= _committed_since(writing_git(target), intent.base)
    files = _Files(journal, overruled)
    # New files and folders go first, since an old file may need their place.
    for existed in (False, True):
        for number, item in items.items():
            if item.existed == existed and item.path not in committed:
                files.undo(item, journal.backup(number))
        disk.remove_if_empty(target.top / folder for folder in folders if _reachable(target.top, folder))
    outcome = files.finish()
    disk.flush((target.top / item.path).parent for item in items.values())
    journal.close()
    journal.sweep()
    target.refresh()
    return outcome


def _reachable(top: Path, path: str) -> bool:
    return path.startswith("/") or not any((top / folder).is_symlink() for folder in parents(path))


class _Files:
    def __init__(self, journal: Journal, overruled: Collection[str]) -> None:
        self.journal = journal
        self.overruled = overruled
        self.outcome = Undone()
        self.aside: dict[str, File] = {}
        self.delayed: list[tuple[Item, Path]] = []

    def undo(self, item: Item, backup: Path) -> None:
        top = self.journal.target.top
        location = top / item.path
        if not _reachable(top, item.path):
            return
        with suppress(FileNotFoundError, NotADirectoryError):
            disk.draft_of(location).unlink()
        old, now = read_file(backup), read_file(location)
        if (item.existed and not old) or now == old:
            return
        if fingerprint(now) in item.versions or location.parent.name == "__pycache__":
            self._restore(item, backup)
        elif item.path in self.overruled:
            self.aside |= {item.path: now} if now else {}
            self.delayed.append((item, backup))
        elif now and not self._unpick(item, old, now):
            self.outcome.left.append(self._shown(item))
            self.aside |= {item.path: old} if old else {}

    def finish(self) -> Undone:
        if self.aside:
            self.outcome.kept = self.journal.keep(self.aside)
        for item, backup in self.delayed:
            self._restore(item, backup)
        return self.outcome

    def _restore(self, item: Item, backup: Path) -> None:
        location = self.journal.target.top / item.path
        if item.existed:
            disk.put_back(backup, location)
        else:
            location.unlink(missing_ok=True)
        if location.parent.name != "__pycache__":
            self.outcome.restored.append(self._shown(item))

    def _unpick(self, item: Item, old: File | None, now: File) -> bool:
        """Take our write out of a file that was edited since, if git finds the two apart."""
        if not old or item.last is None or SYMLINK in (old.mode, now.mode):
            return False
        names = {"now": now.data, "ours": item.last, "old": old.data}
        for name, data in names.items():
            disk.put(self.journal.folder / name, File(data))
        merged = Git(self.journal.folder).attempt("merge-file", "--stdout", *names)
        if merged.code:
            return False
        if merged.out != now.data:
            disk.put(self.journal.target.top / item.path, File(merged.out, now.mode))
            self.outcome.restored.append(self._shown(item))
        return True

    def _shown(self, item: Item) -> str:
        return item.path.removeprefix(self.journal.target.prefix)


def _undo_commits(journal: Journal, intent: Intent) -> set[str]:
    """Move the ref and the index back. Returns the files outside the fork that belong to commits which stay."""
    target, git, ref = journal.target, writing_git(journal.target), os.fsdecode(intent.ref or b"")
    assert target.git_folder
    attempts = journal.attempts()
    release_index(target.git_folder)
    if not attempts:
        return set()
    _release_refs(git, ref, intent, attempts)
    tip = git.find_commit(ref)
    if tip and tip != intent.base and _is_ours(git, tip, intent.base, attempts):
        move_ref(git, ref, None if intent.new_ref else intent.base, tip, "undo an unfinished write")
    if not intent.new_ref:
        _undo_index(journal, intent, attempts[-1].tree)
    last = attempts[-1].commit
    stays = last and not git.attempt("merge-base", "--is-ancestor", last, ref).code
    return {item.path for item in intent.items if stays and item.path.startswith("/")}


def _is_ours(git: Git, tip: str, base: str | None, attempts: list[Attempt]) -> bool:
    """Whether all that lies between base and tip was made by this write. Only the last commit can be unnamed."""
    known = {base, *(attempt.commit for attempt in attempts if attempt.commit)}
    if tip in known:
        return True
    tree, parent, message = git.run("log", "-1", "--format=%T%n%P%n%B", tip, "--").split(b"\n", 2)
    last = attempts[-1]
    return (parent.decode() or None) in known and tree.decode() == last.tree and last.subject in message


def _undo_index(journal: Journal, intent: Intent, last_tree: str) -> None:
    target, git = journal.target, writing_git(journal.target)
    assert target.git_folder
    index, ours = read_index(git), tree_entries(git, last_tree)
    base, head = tree_entries(git, intent.base), tree_entries(git, git.find_commit("HEAD"))
    changes: dict[str, Entry | None] = {}
    for name, before in intent.staged.items():
        path = os.fsdecode(name)
        now, wanted = index.entries.get(path), before if head.get(path) == base.get(path) else head.get(path)
        if now != wanted and now in (before, ours.get(path)) and path not in index.unmerged:
            changes[path] = wanted
    update_index(git, target.git_folder, journal.folder, changes, map(os.fsdecode, intent.hidden))


def _committed_since(git: Git, base: str | None) -> set[str]:
    """Paths that the user has committed since, with or without our write. They are no longer ours to change."""
    head = git.find_commit("HEAD")
    if head == base:
        return set()
    return {path for path, _ in tree_entries(git, base).items() ^ tree_entries(git, head).items()}


def _release_refs(git: Git, ref: str, intent: Intent, attempts: list[Attempt]) -> None:
    """A killed git leaves its locks on refs. A live one holds them for a moment only, and for a commit of its own."""
    names = [word for name in {ref, "HEAD"} for word in ("--git-path", f"{name}.lock")]
    *rows, own, shared = git.text("rev-parse", *names, "--git-dir", "--git-common-dir").split("\n")
    # Reftable has one lock for a work tree's own refs, and one for those that all work trees share.
    locks = [git.folder / row for row in (*rows, *(f"{folder}/reftable/tables.list.lock" for folder in (own, shared)))]
    deadline = time.monotonic() + _REF_LOCK_SECONDS
    while any(lock.exists() for lock in locks) and time.monotonic() < deadline:
        time.sleep(0.05)
    for lock in locks:
        with suppress(FileNotFoundError, NotADirectoryError):  # With reftable, `refs/heads` is a file.
            content = lock.read_text(errors="replace").strip()
            commit = git.find_commit(content) if content else None
            if not content or (commit and _is_ours(git, commit, intent.base, attempts)):
                lock.unlink()
