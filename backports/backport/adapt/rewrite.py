"""Rewrites an upstream change for a fork, by its adapter's rules."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from backport.adapt.clues import settle
from backport.adapt.paths import fork_path, missing_prefix
from backport.adapter import Adapter
from backport.change import Change
from backport.merge.outcome import Conflict
from backport.tree import Tree


@dataclass(frozen=True)
class Adapted:
    """`rules` names those that changed something, and `upstream_paths` each file's origin, both by the fork's path."""

    change: Change
    rules: dict[str, list[str]] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    upstream_paths: dict[str, str] = field(default_factory=dict)


def adapt(change: Change, adapter: Adapter, tree: Tree) -> Adapted:
    drop, add = missing_prefix(change.files, adapter, tree)
    adapted = Adapted(change)
    files = []
    for file in change.files:
        old, new = (
            path and fork_path(add + path.removeprefix(drop), adapter) for path in (file.old_path, file.new_path)
        )
        settled = settle(replace(file, old_path=old, new_path=new), tree)
        adapted.upstream_paths[settled.path] = file.old_path or file.path
        if isinstance(settled, Conflict):
            adapted.conflicts.append(settled)
        else:
            files.append(settled)
    return replace(adapted, change=replace(change, files=tuple(files)))
