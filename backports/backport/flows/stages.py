"""Conflicts in git's index, where `git status` and `git mergetool` look for them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from backport.model.tree import REGULAR
from backport.read.entries import read_index, tree_entries
from backport.read.target import Target
from backport.write.commits import writing_git
from backport.write.index import listing, set_entries


def mark_unmerged(target: Target, sides: Mapping[str, Sequence[bytes]]) -> None:
    """`sides` are each file's base, ours and theirs. The markers are written, so a busy index is no failure."""
    git, rows = writing_git(target), []
    for path, texts in sides.items():
        file, full = target.tree.read(path), target.prefix + path
        blobs = [git.text("hash-object", "-w", "--stdin", f"--path={full}", stdin=text) for text in texts]
        rows.append(f"0 {'0' * len(blobs[0])}\t{full}")
        rows += [f"{file.mode if file else REGULAR:o} {blob} {stage}\t{full}" for stage, blob in enumerate(blobs, 1)]
    if rows:
        git.attempt("update-index", "-z", "--index-info", stdin=listing(rows))


def unstage(target: Target, paths: Collection[str], *, only_unmerged: bool) -> None:
    """Gives these paths the index entries of HEAD again."""
    git = writing_git(target)
    index, committed = read_index(git), tree_entries(git, target.head)
    full = [target.prefix + path for path in paths]
    staged = (path for path in full if not only_unmerged and index.entries.get(path) != committed.get(path))
    set_entries(git, {}, {path: committed.get(path) for path in {*staged, *index.unmerged.intersection(full)}})
    target.refresh()
