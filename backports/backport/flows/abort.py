"""Undoes an apply that stopped at conflict markers, or that was interrupted."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from backport.flows import pending as waiting
from backport.flows.pending import Pending
from backport.flows.stages import unstage
from backport.flows.workspace import Workspace
from backport.merge.markers import has_markers
from backport.model.paths import check_path
from backport.model.steps import Step
from backport.model.tree import File
from backport.model.values import replace
from backport.read.target import Target
from backport.write.journal import recover
from backport.write.lock import locked
from backport.write.transaction import write


@dataclass
class Aborted:
    """`kept` is a folder with the user's version of each restored file that they had edited.

    `dropped` are the fixes that still waited after an earlier `continue`.
    """

    fix: str | None = None
    restored: list[str] = field(default_factory=list)
    kept: str | None = None
    dropped: list[str] = field(default_factory=list)


def abort(workspace: Workspace, progress: Callable[[str], None]) -> Aborted:
    target = workspace.target
    with locked(target, progress):
        aborted = Aborted(restored=recover(target))
        pending = waiting.load(workspace)
        if queue := waiting.load_queue(target):
            aborted.dropped = [fix.label for fix in queue.fixes]
            waiting.clear_queue(target)
        if pending is None:
            return aborted
        undone = undo_markers(target, pending, {})
        return replace(undone, restored=sorted({*aborted.restored, *undone.restored}), dropped=aborted.dropped)


def undo_markers(target: Target, pending: Pending, also: Mapping[Path, bytes]) -> Aborted:
    """Takes the waiting fix out of the work tree. The files of `also`, outside the fork, are written with that."""
    for path in pending.written:
        check_path(path)
    now = {path: target.tree.read(path) for path in pending.written}
    undone = {path: _without_ours(pending, path, file) for path, file in now.items()}
    files = {path: file for path, file in undone.items() if file != now[path]}
    edited = {path: file for path in files if (file := now[path]) and file != pending.written[path]}
    undone_fix, copies = Aborted(pending.fix.label, sorted(files)), {}
    if edited:
        undone_fix.kept = tempfile.mkdtemp(prefix="aborted-", dir=target.state)
        copies = {Path(undone_fix.kept, path): file.data for path, file in edited.items()}
    if target.git and pending.settings.options.commit:
        ours = [path for path in now if pending.written[path] != pending.before[path]]
        unstage(target, ours, only_unmerged=False)
    write(target, [Step(files, {path: now[path] for path in files}, outside={**copies, **also})])
    waiting.clear(target)
    return undone_fix


def _without_ours(pending: Pending, path: str, now: File | None) -> File | None:
    """The file without what was written for the fix. Edits that the user made elsewhere in it stay."""
    from backport.merge.text import merge_text

    before, written = pending.before[path], pending.written[path]
    if written == before:
        return now
    if now == written or now is None or before is None or written is None:
        return before
    regions = merge_text("", written.data, before.data, now.data).regions
    data = waiting.one_side(regions, "upstream")
    return before if has_markers(data) and not has_markers(before.data) else File(data, before.mode)
