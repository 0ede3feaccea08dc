"""Where a fix meets the fork's own work."""

from __future__ import annotations

from backport.adapt.paths import fork_path
from backport.model.tree import Tree
from backport.plan.model import Plan
from backport.syntax.outline import definition_at
from backport.syntax.sequences import diff


def fork_changed(plan: Plan, original: Tree) -> list[str]:
    """The files and definitions that the fix changes, and that the fork has changed since `original`, its start."""
    found = []
    for file in (file for change in plan.fix.changes for file in change.files):
        if file.path in plan.found.left_out:
            continue
        upstream_path = file.old_path or file.path
        path = fork_path(upstream_path, plan.adapter, plan.tree)
        then, now = original.read(upstream_path), plan.tree.read(path)
        if (then and then.data) == (now and now.data):
            continue
        if then is None or now is None:
            found.append(path)
            continue
        both = _changed(path, then.data, now.data) & _changed(path, file.old or b"", file.new or b"")
        found += [f"{path}:{name}" if name else path for name in sorted(both)]
    return found


def _changed(path: str, old: bytes, new: bytes) -> set[str]:
    """The definitions with a changed line. The empty name stands for everything outside them."""
    before, after = old.split(b"\n"), new.split(b"\n")
    names = set()
    for edit in diff(before, after):
        for data, lines, span in ((old, before, edit[:2]), (new, after, edit[2:])):
            names |= {definition_at(path, data, index + 1) or "" for index in range(*span) if lines[index].strip()}
    return names
