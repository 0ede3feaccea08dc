"""The reasons not to write. All are found without touching the target."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from backport.errors import InputError
from backport.model.paths import check_path, parents
from backport.model.tree import SYMLINK, Files
from backport.read.entries import SUBMODULE, Entry, read_index
from backport.read.target import Target
from backport.read.trees import PRIVATE_FOLDER, CheckoutTree
from backport.system.disk import DRAFT
from backport.system.git import Git
from backport.write.commits import writing_git
from backport.write.index import await_index

_OPERATION_FILES = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
}
# These two are refs, which a reftable repository keeps in its tables. The others are files in every repository.
_OPERATION_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


def check_paths(target: Target, paths: Collection[str]) -> None:
    for path in paths:
        check_path(path)
        if f"{path.lower()}/".startswith(f"{PRIVATE_FOLDER}/") or DRAFT in path:
            raise InputError("this path is reserved for backport's own use", where=path)
    if not target.onto:
        # A link that this write itself replaces is looked at again when its turn comes.
        check_no_links(target.folder, {folder for path in paths for folder in parents(path)}.difference(paths))
    check_private(target)


def check_private(target: Target) -> None:
    if not target.git:
        check_no_links(target.folder, parents(f"{PRIVATE_FOLDER}/journal/"))


def check_no_links(root: Path, folders: Iterable[str]) -> None:
    for folder in sorted(folders):
        if (root / folder).is_symlink():
            hint = "Nothing is written through a link. Make it a folder, or name the folder that it points to with -C."
            raise InputError("is a symbolic link", where=folder, hint=hint)


def check_shape(target: Target, state: Files, files: Files) -> None:
    """A new file needs folders above it, and no folder with content in its place. `state` is all written so far."""

    def exists(path: str) -> bool:
        return bool(state[path] if path in state else target.tree.load(path))

    new = {path for path, file in files.items() if file and not target.tree.load(path)}
    if not new:
        return
    folders = {folder for path, file in files.items() if file for folder in parents(path)}
    if blocked := sorted(filter(exists, folders)):
        raise InputError("is a file or a symbolic link, where a folder is needed", where=blocked[0])
    if target.onto or any((target.folder / path).is_dir() for path in new):
        for other in target.tree.paths():
            if (taken := new.intersection(parents(other))) and exists(other):
                raise InputError("is a folder, where a file is needed", where=min(taken))


def check_repository(target: Target, paths: Collection[str], commit: bool, *, edits_allowed: bool) -> None:
    """`edits_allowed` takes the files as they are in the work tree, as after conflict markers were resolved."""
    git = writing_git(target)
    if target.onto:
        _check_branch(git, target.branch, commit)
    elif not commit:
        _check_visible(target, paths)
        return
    else:
        _check_idle(target)
    if git.attempt("var", "GIT_COMMITTER_IDENT").code:
        raise InputError("git does not know who you are", hint="Set user.name and user.email with `git config`.")
    for folder in {folder for path in paths for folder in parents(target.prefix + path)}:
        entry = target.committed(folder)
        if (entry and entry.mode == SUBMODULE) or (not target.onto and os.path.lexists(target.top / folder / ".git")):
            raise InputError("is a repository of its own", where=folder, hint="Apply the fix there, with -C.")
    if not target.onto:
        _check_clean(target, git, paths, edits_allowed)


def _check_branch(git: Git, branch: str | None, commit: bool) -> None:
    if not branch or not commit:
        hint = "Give --onto REV and --branch NAME, without --no-commit or --markers. --dry-run only looks."
        raise InputError("without a work tree, the result has to be a commit on a new branch", hint=hint)
    if branch.startswith("-") or branch == "HEAD" or git.attempt("check-ref-format", f"refs/heads/{branch}").code:
        raise InputError(f"`{branch}` is not a valid name for a branch")
    for other in git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n"):
        if other == branch or other in parents(branch) or branch in parents(other):
            raise InputError(f"the branch `{other}` exists already", hint="Choose another name for --branch.")


def _check_visible(target: Target, paths: Collection[str]) -> None:
    assert isinstance(target.tree, CheckoutTree)
    if hidden := sorted(target.tree.hidden.intersection(paths)):
        hint = "Bring it in with `git sparse-checkout add`, or let backport make the commit."
        raise InputError("lies outside the sparse checkout", where=hidden[0], hint=hint)
    if unmerged := sorted(target.tree.index.unmerged.intersection(paths)):
        raise InputError("has an unresolved conflict in git", where=unmerged[0], hint="Resolve that first.")


def _check_idle(target: Target) -> None:
    assert target.git and target.git_folder
    running = [operation for name, operation in _OPERATION_FILES.items() if (target.git_folder / name).exists()]
    running += [operation for name, operation in _OPERATION_REFS.items() if target.git.find_commit(name)]
    if running:
        hint = f"Finish it, or run `git {running[0]} --abort`."
        raise InputError(f"a `git {running[0]}` is in progress", where=str(target.top), hint=hint)
    await_index(target.git_folder)


def _check_clean(target: Target, git: Git, paths: Collection[str], edits_allowed: bool) -> None:
    """Content is compared, since `git status` overlooks ignored files and those marked assume-unchanged."""
    index = read_index(git)
    dirty = []
    for path in sorted(paths):
        full = target.prefix + path
        old, staged = target.committed(full), index.entries.get(full)
        if edits_allowed:
            safe = staged == old or _holds(target, path, staged)
        else:
            safe = staged == old and _holds(target, path, old)
        if not safe or full in index.unmerged:
            dirty.append(path)
    if dirty:
        more = f" (and {len(dirty) - 1} more)" if dirty[1:] else ""
        hint = "Commit or stash them first, or use --no-commit to add the fix to them."
        raise InputError("has uncommitted changes, and the fix touches it", where=dirty[0] + more, hint=hint)


def _holds(target: Target, path: str, entry: Entry | None) -> bool:
    """Whether adding the file to git would give this entry."""
    assert target.git
    file = target.tree.load(path)
    if not file or not entry:
        return not file and not entry
    if file.mode != entry.mode:
        return False
    digest = hashlib.new("sha1" if len(entry.blob) == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % len(file.data) + file.data)
    if digest.hexdigest() == entry.blob:
        return True
    return file.mode != SYMLINK and target.git.text("hash-object", "--", path) == entry.blob
