"""The fork that a command works on: a plain folder, a checkout, or a revision of a repository."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from backport.errors import InputError
from backport.read.entries import Entry
from backport.read.installed import Site
from backport.read.trees import PRIVATE_FOLDER, CheckoutTree, FolderTree, GitTree, StoredTree
from backport.system.git import Git


@dataclass
class Target:
    """`git` runs in `folder`, which lies at `prefix` ("" or ending in a slash) below the work tree's `top`.

    With `onto`, a commit id, the work tree is left alone: `tree` is that commit's, and a write makes `branch`.
    """

    folder: Path
    tree: StoredTree
    top: Path
    prefix: str = ""
    git: Git | None = None
    git_folder: Path | None = None
    head: str | None = None
    onto: str | None = None
    branch: str | None = None

    @property
    def private(self) -> Path:
        """Where the whole work tree's journal lives. Git never commits it, and it exists only while needed."""
        return self.git_folder / "backport" if self.git_folder else self.folder / PRIVATE_FOLDER

    @property
    def state(self) -> Path:
        """A private folder for what waits between two commands on this target. It may not exist yet."""
        return self.private / hashlib.sha256(os.fsencode(self.prefix)).hexdigest()[:12] if self.prefix else self.private

    @cached_property
    def site(self) -> Site | None:
        """What installers have put into a plain folder. The files of a repository are git's to keep track of."""
        return None if self.git else Site.around(self.folder)

    def committed(self, path: str) -> Entry | None:
        """The file or submodule that `head` has at this path, which starts at `top`."""
        return self._head_tree.entry(path) if self._head_tree else None

    @cached_property
    def _head_tree(self) -> GitTree | None:
        return GitTree(self.git, self.head) if self.git and self.head else None

    def refresh(self) -> None:
        """Drop what was read, after a write or a wait for another run."""
        if self.onto:
            return
        self.tree.forget()
        self.__dict__.pop("site", None)
        self.__dict__.pop("_head_tree", None)
        self.head = self.git.find_commit("HEAD") if self.git else None


def open_target(folder: Path, *, onto: str | None = None, branch: str | None = None) -> Target:
    """A bare repository without `onto` is read at its HEAD. A folder of which git tracks nothing is a plain one."""
    if not Path(folder).is_dir():
        raise InputError("is not a folder", where=str(folder), hint="Name the fork with -C.")
    if branch is not None and onto is None:
        raise InputError("--branch needs --onto", hint="Say where the branch starts, as in --onto HEAD.")
    is_named, folder = Path(folder) != Path(), Path(folder).resolve()
    facts = _locate(Git(folder), is_named)
    if not facts:
        if onto is not None:
            raise InputError("--onto needs a git repository, and this is a plain folder", where=str(folder))
        return Target(folder, FolderTree(folder), folder)

    git, git_folder, prefix, has_work_tree = facts
    top = folder.parents[prefix.count("/") - 1] if prefix else folder
    if onto is not None or not has_work_tree:
        commit = _find_start(git, onto or "HEAD")
        return Target(folder, GitTree(git, commit, prefix), top, prefix, git, git_folder, commit, commit, branch)
    tree = CheckoutTree(git)
    if prefix and not tree.index.entries:
        return Target(folder, FolderTree(folder), folder)
    return Target(folder, tree, top, prefix, git, git_folder, git.find_commit("HEAD"))


def _locate(git: Git, is_named: bool) -> tuple[Git, Path, str, bool] | None:
    """The git to use, the git folder, the prefix and whether there is a work tree. None outside a repository."""
    above = (git.folder, *git.folder.parents)
    if not any(os.path.lexists(f / ".git") or ((f / "HEAD").is_file() and (f / "objects").is_dir()) for f in above):
        return None
    question = ("rev-parse", "--is-inside-work-tree", "--absolute-git-dir", "--show-prefix")
    git, done = git.enter_named(*question) if is_named else (git, git.attempt(*question))
    if done.code:
        if "not a git repository" in done.err and not os.path.lexists(git.folder / ".git"):
            return None
        hint = "Name a bare repository by its full path, with -C." if "safe.bareRepository" in done.err else None
        raise InputError(f"git cannot open this repository: {done.err}", where=str(git.folder), hint=hint)
    inside, git_folder, prefix = os.fsdecode(done.out).split("\n", 2)
    return git, Path(git_folder), prefix.removesuffix("\n"), inside == "true"


def _find_start(git: Git, revision: str) -> str:
    if commit := git.find_commit(revision):
        return commit
    shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    hint = "This clone is shallow: run `git fetch --unshallow`." if shallow else "Check the name, or `git fetch` it."
    raise InputError(f"the repository has no commit `{revision}`", where=str(git.folder), hint=hint)
