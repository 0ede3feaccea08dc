"""The tree that `--base` names, as the patches of a series change it one after the other."""

from __future__ import annotations

import atexit
import functools
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from backport.adapt.paths import package_path, under_fork_root
from backport.errors import InputError
from backport.model.adapter import NO_ADAPTER, Adapter
from backport.model.change import Change, FileChange
from backport.model.tree import File, Overlay, Tree
from backport.model.values import replace
from backport.patch.fitting import Misfit, fit, is_deletion_by_id
from backport.patch.patchfile import Described
from backport.patch.patchfile.sections import Section
from backport.patch.strip import Level, find_level
from backport.read.adapters import Ambiguous, choose_adapter
from backport.read.target import open_target
from backport.read.trees import FolderTree, GitTree

if TYPE_CHECKING:
    from backport.flows.workspace import Workspace


@dataclass
class Base:
    """`name` is as the user gave it. `patched` is `tree` with the patches that were fitted so far."""

    name: str
    tree: Tree
    adapter: Adapter
    patched: Tree

    def locate(self, path: str) -> str:
        """A wheel and a repository keep the packages in different folders."""
        return under_fork_root(package_path(path, self.adapter), self.adapter)

    def level_of(self, patch: Sequence[Described], name: str) -> Level:
        return find_level([section for commit in patch for section in commit.sections], self.patched, self.locate, name)

    def fit(
        self, patch: Sequence[Described], name: str, level: Level, may_lack: Callable[[str], bool]
    ) -> list[Described]:
        """The patch with whole files. It may have been made on top of the patches before it, or by itself.

        A file that the base does not have keeps its hunks if `may_lack` allows that for its path.
        """
        try:
            fitted, self.patched = self._fit_on(self.patched, patch, level, may_lack)
        except Misfit as misfit:
            try:
                fitted, _ = self._fit_on(self.tree, patch, level, may_lack)
            except Misfit:
                hint = "Give --base the release that it was made for. Name any patches that it builds on before it."
                raise InputError(f"does not fit {self.name}: {misfit}", where=name, hint=hint) from None
        return fitted

    def _fit_on(
        self, tree: Tree, patch: Sequence[Described], level: Level, may_lack: Callable[[str], bool]
    ) -> tuple[list[Described], Tree]:
        fitted = []
        for commit in patch:
            sections = [self._fit_section(section, tree, level, may_lack) for section in commit.sections]
            whole = [level.file(one.file) for one in sections if one.file.has_images and level.reaches(one.file)]
            tree = self._after(whole, tree)
            fitted.append(with_sections(replace(commit, change=replace(commit.change, tree=tree)), sections))
        return fitted, tree

    def _fit_section(self, section: Section, tree: Tree, level: Level, may_lack: Callable[[str], bool]) -> Section:
        file = section.file
        if section.missing_content and not is_deletion_by_id(section):
            return section
        old = tree.read(self.locate(level.path(file.old_path or file.path))) if level.reaches(file) else None
        may_be_new = file.old_path is None or (file.clues and file.clues.may_be_new)
        if old is None and not may_be_new and may_lack(file.path):
            return section
        try:
            return replace(section, file=fit(section, old), missing_content=None)
        except Misfit as misfit:
            raise Misfit(f"{file.path}: {misfit}") from None

    def _after(self, files: Sequence[FileChange], tree: Tree) -> Tree:
        gone = {self.locate(file.old_path): None for file in files if file.old_path and not file.is_copy}
        written = {self.locate(file.new_path): File(file.new or b"", file.new_mode) for file in files if file.new_path}
        return Overlay(tree, {**gone, **written})


def with_sections(commit: Described, sections: Sequence[Section]) -> Described:
    change: Change = replace(commit.change, files=tuple(section.file for section in sections))
    return replace(commit, change=change, sections=tuple(sections))


def open_base(workspace: Workspace, name: str) -> Base:
    """`name` is a folder, `pypi:NAME==VERSION`, or a revision of the target's repository or of upstream's."""
    tree = _tree_named(workspace, name)
    try:
        adapter = choose_adapter(tree)
    except Ambiguous:
        adapter = NO_ADAPTER  # Several engines lie side by side only where they are installed, which is at the top.
    return Base(name, tree, adapter, tree)


def _tree_named(workspace: Workspace, name: str) -> Tree:
    if name.startswith("pypi:"):
        return FolderTree(_unpacked_release(name))
    target, folder = workspace.target, Path(name).expanduser()
    commit = target.git.find_commit(name) if target.git else None
    if name and folder.is_dir():
        if commit:
            hint = f"Write ./{name} for the folder, or {commit[:12]} for the revision."
            raise InputError(f"--base {name} is both a folder and a revision", hint=hint)
        return open_target(folder).tree
    if target.git and commit:
        return GitTree(target.git, commit, target.prefix)
    if workspace.has_upstream and (commit := workspace.upstream.find_commit(name)):
        return GitTree(workspace.upstream, commit)
    hint = "Name a folder, pypi:NAME==VERSION, or a revision of the target or of the repository that --from names."
    raise InputError(f"--base {name} is neither a folder nor a revision", hint=hint)


@functools.cache
def _unpacked_release(spec: str) -> Path:
    """A folder with the release's sources, which lasts as long as this process."""
    from backport.release.fetch import fetch_release

    folder = Path(tempfile.mkdtemp(prefix="backport-base-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    fetch_release(spec, folder)
    return folder
