"""Tells whether the release that an installer put in the place of a patched one has a fix of its own."""

from __future__ import annotations

from backport.decide.assessment import Assessment
from backport.flows.workspace import Workspace
from backport.model.tree import Overlay, Tree
from backport.plan.carry import take_out


def new_release_has_fix(workspace: Workspace, assessment: Assessment) -> bool:
    """Lines that a later fix or an edit by hand has put into the new release are not the release's own."""
    seen, site = assessment.evidence.record, workspace.target.site
    reinstall = seen.reinstall if seen else None
    if site is None or reinstall is None or not reinstall.is_whole or not site.has_as_installed(reinstall.paths):
        return False
    released = _without_later_fixes(workspace, set(reinstall.paths))
    return released is not None and workspace.assess(assessment.fix, released).decision.is_present


def _without_later_fixes(workspace: Workspace, paths: set[str]) -> Tree | None:
    """The target without the fixes that were written to these files since the upgrade. None if they overlap."""
    carried, tree = workspace.carried, workspace.tree
    for record in reversed(carried.standing):
        changes = carried.changes_in_place(record)
        if any(file.path in paths for change in changes for file in change.files):
            undone = take_out(changes, tree)
            if undone.conflicts:
                return None
            tree = Overlay(tree, undone.files)
    return tree
