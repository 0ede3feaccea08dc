"""Whether each recorded fix is still in the code. Cheapest test first: digests, the record's diff, the patch set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from backport.errors import InputError
from backport.model.change import Change, FileChange
from backport.model.outcome import Conflict
from backport.model.tree import File, Overlay, Tree
from backport.plan.replay import recorded_change, replay, steps_of, undo
from backport.provenance.findings import Presence
from backport.provenance.store import Record
from backport.result import Status
from backport.syntax.sequences import diff


@dataclass(frozen=True)
class Sighting:
    status: Presence
    reason: str
    edited: list[str] = field(default_factory=list)


def look_for(
    applications: Sequence[Record],
    trusted: Sequence[Record],
    tree: Tree,
    planned: Callable[[Record], Status | None],
) -> dict[str, Sighting]:
    """By record name. `planned` gives the status of a record's own patch set, where the auditor has it."""

    @cache
    def digest(path: str) -> str | None:
        file = tree.read(path)
        return file.sha256 if file else None

    by_name = {record.name: record for record in trusted}
    sightings, edits, first_looks = {}, {}, {}
    steps = {record.name: steps_of(record, by_name) for record in applications}
    for record in applications:
        left = {file.path: file.after for step in reversed(steps[record.name]) for file in step.facts.result.files}
        edits[record.name] = sorted(path for path, after in left.items() if digest(path) != after)
        if left and not edits[record.name]:
            sightings[record.name] = Sighting("present", "its files are as it left them")
        else:
            first_looks.update({step.name: _look(step, tree) for step in steps[record.name]})

    # A later fix may have rewritten this one's lines, and an upgrade may have dropped some of an older version's.
    newest = {record.name for record in applications}
    doubted = {
        name
        for name, look in first_looks.items()
        if look.status == "unclear" or (look.status == "removed" and name not in newest)
    }
    amended = _present_beneath_later_records(doubted, trusted, tree)
    for record in applications:
        if record.name not in sightings:
            looks = [amended.get(step.name) or first_looks[step.name] for step in steps[record.name]]
            seen = next((look for look in looks if look.status != "present"), looks[0])
            seen = _second_opinion(record, seen, planned(record))
            sightings[record.name] = Sighting(seen.status, seen.reason, edits[record.name])
    return sightings


def _look(record: Record, tree: Tree) -> Sighting:
    try:
        change = recorded_change(record)
        merged = replay(Change(tuple(file for file in change.files if not _has_grown(file, tree))), tree)
    except InputError as error:
        return Sighting("unclear", f"its recorded diff cannot be read: {error.message}")
    if not change.files:
        return Sighting("unclear", "its files have changed, and its record holds no diff")
    if merged.files:
        return Sighting("removed", f"its change is gone from {', '.join(sorted(merged.files))}")
    if conflicts := [conflict for conflict in merged.conflicts if not _is_beside(conflict)]:
        places = {" in ".join(filter(None, (one.definition, one.path))) for one in conflicts}
        return Sighting("unclear", f"its own lines were changed or deleted: {', '.join(sorted(places))}")
    return Sighting("present", "its files were edited later, and its change is intact")


def _is_beside(conflict: Conflict) -> bool:
    """Whether the later edit only touched lines beside the fix's, which is enough to make a merge stop.

    The fix's own lines must all be there, in their order, and those that it took out must not be back. A change
    that only takes lines out leaves nothing to find, so there most of the surrounding lines have to show the place.
    """
    sides = (conflict.base, conflict.upstream, conflict.fork)
    before, after, now = ([line.rstrip() for line in side.splitlines() if line.strip()] for side in sides)
    edits = diff(before, after)
    added = [line for edit in edits for line in after[edit.new_start : edit.new_end]]
    removed = [line.strip() for edit in edits for line in before[edit.start : edit.end]]
    had, has = (Counter(line.strip() for line in lines) for lines in (after, now))
    is_placed = bool(added) or 2 * (had & has).total() > had.total()
    is_counted_right = all(has[line.strip()] >= had[line.strip()] for line in added)
    is_counted_right &= all(has[line] <= had[line] for line in removed)
    return bool(edits) and is_placed and is_counted_right and _in_order(added, now)


def _in_order(wanted: Iterable[bytes], lines: Iterable[bytes]) -> bool:
    remaining = iter(lines)
    return all(line in remaining for line in wanted)


def _has_grown(change: FileChange, tree: Tree) -> bool:
    """Whether this is a file that the fix created, and that still has all those lines in their order."""
    file = tree.read(change.path) if change.old_path is None else None
    if not file:
        return False
    added = change.new or b"".join(line for hunk in change.hunks for _, line in hunk.lines)
    return b"\0" not in added and _in_order(added.splitlines(), file.data.splitlines())


def _present_beneath_later_records(doubted: set[str], trusted: Sequence[Record], tree: Tree) -> dict[str, Sighting]:
    """Takes the records off the tree, newest first and once each, and looks for each doubted one as it comes up."""
    paths = {file.path for record in trusted if record.name in doubted for file in record.facts.result.files}
    undone: dict[str, File | None] = {}
    undone_by: dict[str, str] = {}
    found = {}
    for record in reversed(trusted):
        touched = paths.intersection(file.path for file in record.facts.result.files)
        if not touched or not record.patch:
            continue
        earlier = Overlay(tree, undone)
        later = sorted({undone_by[path] for path in touched if path in undone_by})
        if record.name in doubted and later and _look(record, earlier).status == "present":
            found[record.name] = Sighting("present", f"its lines were since amended by {', '.join(later)}")
        try:
            files = undo(record, earlier).files
        except InputError:
            continue
        undone.update(files)
        undone_by.update(dict.fromkeys(files, record.fix))
    return found


def _second_opinion(record: Record, seen: Sighting, planned: Status | None) -> Sighting:
    """A patch set knows its fix in other words, and structural edits also see faulty code that came back elsewhere."""
    is_whole = record.facts.fix.changes == "edits" and not record.facts.result.left_out
    if planned == "present" and seen.status != "present":
        return Sighting("present", "the code was rewritten, and its patch set finds the fix there")
    if planned == "not-affected" and seen.status != "present":
        return Sighting("not-affected", "the faulty code is gone, by its patch set's evidence")
    if planned in ("applies", "outdated") and is_whole and seen.status != "removed":
        return Sighting("removed", "its patch set finds the faulty code again")
    return seen
