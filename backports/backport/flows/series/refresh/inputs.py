"""Reads the patches to refresh, each with the whole files of the release that it was made for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from backport.adapt.paths import package_path, under_fork_root
from backport.errors import InputError
from backport.flows.bases import Base, with_sections
from backport.flows.patch_files import read_for_tree
from backport.flows.quilt.series import SERIES, find_series, read_series
from backport.flows.workspace import Workspace
from backport.model.adapter import Adapter
from backport.model.change import Change, FileChange
from backport.model.fix import Fix
from backport.model.reverse import reverse
from backport.model.values import replace
from backport.patch.patchfile import Described
from backport.patch.patchfile.sections import Section
from backport.patch.strip import Level, find_level
from backport.read import patchsets
from backport.read.fixes import fix_from_changes


class Source(Struct, frozen=True):
    """A patch file, or the folder of a patch set. The other fields are what a quilt series says of its entry."""

    path: Path
    patch_set: Fix | None = None
    series: Path | None = None
    strip: int | None = None
    is_reversed: bool = False

    @property
    def label(self) -> str:
        return self.patch_set.label if self.patch_set else str(self.path)


class OldPatch(Struct, frozen=True):
    """`commits` keep the patch's own paths. `level` and `adapter` lead from those to the new release's, and back."""

    source: Source
    commits: list[Described]
    level: Level
    adapter: Adapter

    def in_release(self, path: str) -> str:
        return under_fork_root(package_path(self.level.path(path), self.adapter), self.adapter)

    def file_in_release(self, file: FileChange) -> FileChange:
        old_path, new_path = (path and self.in_release(path) for path in (file.old_path, file.new_path))
        return replace(file, old_path=old_path, new_path=new_path)

    def in_patch(self, path: str) -> str:
        """The reverse of `in_release`. The packages get the folder above them that the old patch gave them."""
        if path in (
            file.path for commit in self.commits for file in commit.change.files if not self.level.reaches(file)
        ):
            return path
        inner = package_path(path, self.adapter)
        if inner.partition("/")[0] in self.adapter.packages:
            for own in (self.level.path(file.path) for commit in self.commits for file in commit.change.files):
                own_inner = package_path(own, self.adapter)
                if own_inner.partition("/")[0] in self.adapter.packages:
                    path = own.removesuffix(own_inner) + inner
                    break
        return self.level.drop + path.removeprefix(self.level.add)


def find_sources(workspace: Workspace, names: Sequence[str]) -> list[Source]:
    sources = [source for name in names for source in _sources(workspace, name)]
    seen: set[Path] = set()
    for source in sources:
        if source.path.resolve() in seen:
            raise InputError("is named twice", where=source.label, hint="Name each patch, or its series, once.")
        seen.add(source.path.resolve())
    return sources


def _sources(workspace: Workspace, name: str) -> Iterator[Source]:
    path = Path(name)
    if workspace.library.find(name) or (name and path.is_dir() and patchsets.version_folders(path.absolute())):
        fix = workspace.fix(name, Path())
        if fix.spec.edits or fix.folder is None:
            hint = f"Those are tied to no release. `backport status {fix.label}` says whether they fit this one."
            raise InputError(f"{fix.label} has structural edits, and no diff to refresh", hint=hint)
        yield Source(fix.folder, fix)
    elif name and (path.is_dir() or (path.is_file() and path.name == SERIES)):
        series = find_series(path)
        if not (entries := read_series(series)):
            raise InputError("the series lists no patch", where=str(series))
        for entry in entries:
            yield Source(series.parent / entry.name, series=series, strip=entry.strip, is_reversed=entry.is_reversed)
    elif path.is_file():
        yield Source(path)
    else:
        raise InputError(f"`{name}` is neither a patch file, a quilt series nor a patch set", hint="Check the path.")


def read_old_patch(workspace: Workspace, source: Source, base: Base) -> OldPatch:
    """Leaves the base with this patch in it, for the next one."""
    name, is_level_given = source.label, workspace.strip is not None and not source.patch_set
    commits = _read(workspace, source)
    level = Level() if is_level_given else base.level_of(commits, name)
    if source.patch_set and all(file.has_images for commit in commits for file in commit.change.files):
        # It has whole files of its own, from upstream, and may never have fitted the old release as it stands.
        commits = [replace(commit, change=replace(commit.change, tree=base.patched)) for commit in commits]
    else:
        edited = [file.old_path for commit in commits for file in commit.change.files if file.old_path]
        # A wheel lacks tests and build files. A base that lacks every file is the wrong one.
        has_some = any(base.patched.read(base.locate(level.path(path))) for path in edited)
        commits = base.fit(commits, name, level, may_lack=lambda _: has_some)

    adapter = workspace.adapter_for(fix_from_changes([commit.change for commit in commits], name))
    unstripped = OldPatch(source, commits, Level(), adapter)
    patch = replace(unstripped, level=level)
    sections = [section for commit in commits for section in commit.sections]
    edited = [section.file.old_path for section in sections if section.file.old_path]
    if is_level_given or not edited or any(workspace.tree.read(patch.in_release(path)) for path in edited):
        return patch
    if any(workspace.tree.read(unstripped.in_release(path)) for path in edited):
        return unstripped
    other = find_level(sections, workspace.tree, unstripped.in_release, name)
    return replace(patch, level=other) if other.drop or other.add else patch


def _read(workspace: Workspace, source: Source) -> list[Described]:
    if source.patch_set:
        return [Described(change, {}, tuple(map(Section, change.files))) for change in source.patch_set.changes]
    strip = source.strip if workspace.strip is None else workspace.strip
    commits = read_for_tree(patchsets.patch_bytes(source.path), source.label, strip, workspace.tree)
    if not source.is_reversed:
        return commits
    return [
        with_sections(commit, [replace(section, file=reversed_file(section.file)) for section in commit.sections])
        for commit in reversed(commits)
    ]


def reversed_file(file: FileChange) -> FileChange:
    return reverse(Change((file,))).files[0]
