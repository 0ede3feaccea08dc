"""Gives one run at a time the right to change a fork."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.write.journal import interrupted, recover
from backport.write.lock import locked


@contextmanager
def lock_and_recover(workspace: Workspace, progress: Callable[[str], None], *, dry_run: bool = False) -> Iterator[None]:
    """Holds the target, once what an interrupted run left is undone. A dry run only refuses to read such a tree."""
    target = workspace.target
    if dry_run:
        if fault := interrupted(target):
            raise InputError(fault, where=str(target.folder))
        yield
        return
    with locked(target, progress):
        if restored := recover(target):
            progress(f"an earlier run was interrupted: restored {len(restored)} files")
        workspace.forget_records()
        yield
