"""Makes a fix of a patch file that the user names."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backport.errors import InputError
from backport.model import limits
from backport.model.adapter import NO_ADAPTER
from backport.model.change import FileChange
from backport.model.fix import Fix
from backport.model.selection import Selection, code_among
from backport.model.tree import File, Overlay, Tree
from backport.model.values import replace
from backport.read.adapters import Ambiguous
from backport.read.fixes import content_digest, fix_from_changes
from backport.read.patchsets import patch_bytes

if TYPE_CHECKING:
    from backport.flows.bases import Base
    from backport.flows.workspace import Workspace
    from backport.patch.patchfile import Described
    from backport.patch.patchfile.sections import Section
    from backport.patch.strip import Level

_LISTED_FIX = re.compile(r"[0-9a-fA-F]{7,64}|pr/[0-9]+")


@dataclass
class PatchFileMemory:
    """What the patch files of one run share: their digests by label, the files that they create, and `--base`."""

    digests: dict[str, str] = field(default_factory=dict)
    created: dict[str, File] = field(default_factory=dict)
    base: Base | None = None

    @cached_property
    def standard_input(self) -> bytes:
        return sys.stdin.buffer.read(limits.MAX_PATCH_BYTES + 1)

    def names_on_input(self) -> list[str]:
        """The commit ids and pull requests that standard input lists. Anything else there is a patch, named `-`."""
        words = self.standard_input.decode("utf-8-sig", "replace").split()
        return words if words and all(map(_LISTED_FIX.fullmatch, words)) else ["-"]


def fix_from_patch_file(workspace: Workspace, path: Path | None) -> Fix:
    """Without a path, the patch is read from standard input.

    The digest is that of the patch as it is written, so that its record is found whatever `-p` and `--base` say.
    """
    from backport.flows.bases import open_base, with_sections
    from backport.patch.strip import Level

    data = patch_bytes(path) if path else workspace.patch_files.standard_input
    name, memory = str(path or "standard input"), workspace.patch_files
    patch = read_for_tree(data, name, workspace.strip, workspace.tree)
    digest = _digest(data, name, patch, workspace.strip)
    sections = [section for commit in patch for section in commit.sections]
    locate = _locator(workspace, patch)
    tree = Overlay(workspace.tree, {at: new for at, new in memory.created.items() if not workspace.tree.read(at)})
    level = _level(workspace, sections, tree, locate, name, digest) if workspace.strip is None else Level()

    def is_wanted(path: str) -> bool:
        selection, inner = Selection(workspace.options.include, workspace.options.exclude), level.path(path)
        return selection.takes(inner) and (bool(code_among([inner])) or not workspace.is_wheel)

    left_out = {one.file.path for one in sections if not level.reaches(one.file)}
    left_out |= {one.file.path for one in sections if one.missing_content and not is_wanted(one.file.path)}
    patch = [
        with_sections(commit, [one for one in commit.sections if one.file.path not in left_out]) for commit in patch
    ]
    _refuse_stubs(patch)
    if workspace.base:
        memory.base = memory.base or open_base(workspace, workspace.base)
        base_level = memory.base.level_of(patch, name) if workspace.strip is None else Level()
        patch = memory.base.fit(patch, name, base_level, lambda path: not is_wanted(path) or not code_among([path]))
    changes = []
    for commit in patch:
        files = [level.file(_with_content(one, tree, locate(level.path(one.file.path)))) for one in commit.sections]
        memory.created |= {locate(file.path): File(file.new or b"") for file in files if file.old_path != file.path}
        changes.append(replace(commit.change, files=tuple(files)))
    fix = fix_from_changes(changes, _label(workspace, path, digest), left_out=sorted(left_out))
    return replace(fix, digest=digest)


def _locator(workspace: Workspace, patch: Sequence[Described]) -> Callable[[str], str]:
    """A function from the patch's paths to the target's, by its adapter."""
    from backport.adapt.paths import fork_path

    adapter = NO_ADAPTER
    with suppress(Ambiguous):  # Among several engines, only the paths without their prefix will say which is meant.
        adapter = workspace.adapter_for(fix_from_changes([commit.change for commit in patch], "patch"))
    return lambda path: fork_path(path, adapter, workspace.tree)


def _level(
    workspace: Workspace, sections: Sequence[Section], tree: Tree, locate: Callable[[str], str], name: str, digest: str
) -> Level:
    """The strip level that fits. Where that is in doubt and the patch was applied with `-p`, its record tells."""
    from backport.patch.strip import find_level, level_that_wrote

    try:
        return find_level(sections, tree, locate, name)
    except InputError:
        records = (record.facts for record in workspace.carried.standing if record.facts.fix.digest == digest)
        if level := level_that_wrote(sections, {file.path for one in records for file in one.result.files}, locate):
            return level
        raise


def read_for_tree(data: bytes, name: str, strip: int | None, tree: Tree) -> list[Described]:
    """The patch with its stubs. If its paths are absolute, the error says which `-p` would fit the tree."""
    from backport.patch.patchfile import read_with_stubs
    from backport.patch.patchfile.sections import AbsolutePath
    from backport.patch.strip import find_level

    try:
        return read_with_stubs(data, name, strip)
    except AbsolutePath as error:
        sections = [section for commit in read_with_stubs(data, name, 1) for section in commit.sections]
        level = find_level(sections, tree, lambda path: path, name)
        if tree.read(inner := level.path(sections[0].file.path)):
            error.hint = f"Give -p{level.number}, which makes it {inner}."
        raise


def _refuse_stubs(patch: Sequence[Described]) -> None:
    """Raises for a change that the patch names and does not hold. A deletion needs only the id of its file."""
    from backport.patch.fitting import is_deletion_by_id

    for section in (section for commit in patch for section in commit.sections):
        if section.missing_content and not is_deletion_by_id(section):
            raise section.missing_content


def _with_content(section: Section, tree: Tree, path: str) -> FileChange:
    """The section's change. A deletion that left out its content takes that from the tree's file at `path`."""
    from backport.patch.fitting import deletion_of

    return deletion_of(section, tree.read(path)) if section.missing_content else section.file


def _digest(data: bytes, name: str, patch: Sequence[Described], strip: int | None) -> str:
    from backport.patch.patchfile import read_with_stubs

    if strip is not None:
        with suppress(InputError):  # Absolute paths can be read only with -p.
            patch = read_with_stubs(data, name)
    return content_digest([commit.change for commit in patch])


def _label(workspace: Workspace, path: Path | None, digest: str) -> str:
    """The file's name. Where another patch has that already, its folder or its digest tells the two apart."""
    name = path.name if path else "standard-input"
    with_folder = [f"{path.parent.name}/{name}"] if path and path.parent.name not in ("", "..") else []
    labels = [name, *with_folder, f"{name}~{digest[:8]}"]
    taken = {record.fix: record.facts.fix.digest for record in workspace.carried.standing}
    taken |= workspace.patch_files.digests
    own = [label for label in labels if taken.get(label) == digest]
    label = next(iter(own + [label for label in labels if label not in taken]), labels[-1])
    workspace.patch_files.digests[label] = digest
    return label
