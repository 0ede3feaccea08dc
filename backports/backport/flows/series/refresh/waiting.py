"""A refresh that waits for `continue`: its copy of the new release, and the note beside that."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from backport.errors import InputError
from backport.flows import pending
from backport.flows.series.refresh.by_hand import Marked
from backport.flows.series.refresh.carry import CarriedCommit
from backport.flows.series.refresh.report import Request
from backport.flows.workspace import Workspace
from backport.model.paths import check_path
from backport.model.tree import File, Tree
from backport.prove.scratch import copy_tree, write_files
from backport.read.trees import FolderTree
from backport.syntax.tokens import lexicon_of
from backport.system import disk
from backport.system.cache import cache_folder, digest_of
from backport.write.journal import interrupted

NOTE = "refresh.json"
_COPY = "release"


class Settings(Struct, kw_only=True):
    """What the first command was told. Relative paths start at `started_in`."""

    started_in: str
    request: Request
    target: str
    base: str | None
    strip: int | None
    source: str | None
    adapter: str | None
    patches: list[str]
    force: bool
    config: str | None


class Waiting(Struct, kw_only=True):
    """`done` are the commits before the one that `stopped`. `inputs` is a digest of the patches and the releases.

    `digests` has the SHA-256 of each file of the copy as it was written, by which the user's edits are found.
    """

    format: Literal[1] = 1
    settings: Settings
    inputs: str
    done: list[CarriedCommit]
    stopped: CarriedCommit
    marked: Marked
    digests: dict[str, str] = {}

    @property
    def copy(self) -> Path:
        return folder_for(Path(self.settings.target)) / _COPY


def folder_for(release: Path) -> Path:
    return cache_folder("refreshes").resolve() / digest_of(str(release))[:12]


def save(waiting: Waiting, tree: Tree) -> None:
    """Makes the copy hold this tree. An earlier copy is updated, since an editor or a shell may be in it."""
    copy = waiting.copy
    if (copy.parent / NOTE).exists():
        on_disk = FolderTree(copy)
        paths = {*tree.paths(), *_read(copy.parent / NOTE).digests}
        write_files(copy, {path: tree.read(path) for path in paths if tree.read(path) != on_disk.read(path)})
    else:
        shutil.rmtree(copy.parent, ignore_errors=True)
        copy.parent.mkdir()
        copy_tree(tree, copy)
    on_disk = FolderTree(copy)
    waiting.digests = {path: _digest(file) for path in on_disk.paths() if (file := on_disk.read(path))}
    disk.put(copy.parent / NOTE, File(msgspec.json.encode(waiting)))


def waiting_refresh(workspace: Workspace) -> Waiting | None:
    """The refresh that waits for this folder as its release, in it as its copy, or that was started in it.

    An apply that waits in the same folder comes first.
    """
    target, folder = workspace.target, workspace.target.folder
    if interrupted(target) or pending.load(workspace) or pending.load_queue(target):
        return None
    everything = [_read(note) for note in sorted(cache_folder("refreshes").glob(f"*/{NOTE}"))]
    own = [one for one in everything if Path(one.settings.target) == folder or folder.is_relative_to(one.copy)]
    found = own or [one for one in everything if Path(one.settings.started_in) == folder]
    if len(found) > 1:
        releases = " or ".join(f"-C {one.settings.target}" for one in found)
        raise InputError("several refreshes that were started here are waiting", hint=f"Name one with {releases}.")
    return found[0] if found else None


def _read(note: Path) -> Waiting:
    try:
        return msgspec.json.decode(note.read_bytes(), type=Waiting)
    except msgspec.MsgspecError as error:
        hint = f"Take what you need from {note.parent / _COPY}, and delete {note.parent}."
        raise InputError(f"cannot be read: {error}", where=str(note), hint=hint) from error


def edits_in_copy(waiting: Waiting, also: Sequence[str] = ()) -> dict[str, File | None]:
    """Editors and tools leave backups and caches about, so a new file counts only if it is source or `also`."""
    if not waiting.copy.is_dir():
        raise InputError("the copy of the release is gone", where=str(waiting.copy), hint="Run `backport abort`.")
    copy = FolderTree(waiting.copy)
    new_sources = (path for path in copy.paths() if lexicon_of(path) and "/." not in f"/{path}")
    for path in also:
        check_path(path)
    files = {path: copy.read(path) for path in {*waiting.digests, *new_sources, *also}}
    return {path: file for path, file in files.items() if (file and _digest(file)) != waiting.digests.get(path)}


def _digest(file: File) -> str:
    return f"{file.mode:o} {file.sha256}"


def clear(waiting: Waiting) -> None:
    (waiting.copy.parent / NOTE).unlink()
    shutil.rmtree(waiting.copy.parent)


def drop(waiting: Waiting) -> Path | None:
    """Ends the refresh. Returns a folder with the files that the user had edited or resolved, if there are any."""
    resolved = [(path, commit.files.get(path)) for commit in waiting.done for path in commit.edited_by_hand]
    edits = edits_in_copy(waiting) if waiting.copy.is_dir() else {}
    files = {path: file for path, file in [*resolved, *edits.items()] if file}
    kept = Path(tempfile.mkdtemp(prefix="kept-", dir=waiting.copy.parents[1])) if files else None
    if kept:
        write_files(kept, files)
    clear(waiting)
    return kept
