"""A record's diff against a later tree: is it still there, and what was the tree without it."""

from __future__ import annotations

from collections.abc import Mapping

from backport.adapt.rewrite import adapt
from backport.merge.files import merge_change
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.outcome import Merged
from backport.model.reverse import reverse
from backport.model.tree import Tree
from backport.patch.patchfile import read_patch
from backport.provenance.store import Record


def recorded_change(record: Record) -> Change:
    """It is in the fork's own paths and names."""
    changes = read_patch(record.patch, record.name) if record.patch else []
    return Change(tuple(file for change in changes for file in change.files))


def replay(change: Change, tree: Tree) -> Merged:
    adapted = adapt(change, NO_ADAPTER, tree)
    merged = merge_change(adapted.change, tree)
    merged.conflicts += adapted.conflicts
    return merged


def undo(record: Record, tree: Tree) -> Merged:
    return replay(reverse(recorded_change(record)), tree)


def steps_of(record: Record, by_name: Mapping[str, Record]) -> list[Record]:
    """An application, then those that it upgraded. An upgrade's diff is only the step from the version before."""
    steps = [record]
    while steps[-1].event == "upgraded":
        earlier = [by_name[name] for name in steps[-1].facts.supersedes if name in by_name]
        if not earlier:
            break
        steps.append(earlier[-1])
    return steps
