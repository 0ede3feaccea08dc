"""Looks for the change that a record says was written, through the same merge that carries a fix."""

from __future__ import annotations

from collections.abc import Sequence

from backport.errors import InputError
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.evidence import RecordEvidence
from backport.model.outcome import Merged
from backport.model.roles import is_product
from backport.model.selection import select
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.plan.carry import carry_series, take_out
from backport.provenance.carried import CarriedFixes
from backport.provenance.store import Record
from backport.syntax.lines import split_lines


def look_for(record: Record, carried: CarriedFixes, tree: Tree) -> RecordEvidence:
    retirement = carried.retirements.get(record.name)
    steps = [retirement] if retirement else carried.steps_of(record)
    digests = {file.path: file.after for step in steps for file in step.facts.result.files}
    edited = sorted(path for path, digest in digests.items() if _digest(tree, path) != digest)
    result = record.facts.result
    earlier = carried.steps_of(record)[:-1] if record.event == "applied" else []
    needs_review = result.needs_review or any(step.facts.result.needs_review for step in earlier)
    seen = RecordEvidence(
        "unchanged", (), edited, result.hunks, carried.left_out(record), needs_review, result.faulty_copies
    )
    if retirement:  # Upstream's own code has taken the place of whatever was resolved or left out.
        # Where no commit of upstream shows that, a release's compiled code is as unknown as it was.
        left_out = () if retirement.facts.result.absorbed_by else retirement.facts.result.left_out
        seen = replace(seen, hunks=(), left_out=left_out, needs_review=False, is_retired=True)
    seen = replace(seen, reinstall=carried.reinstall_since(record))
    if digests and not edited:
        return seen
    try:
        changes = _code_of(carried.changes_of(record))
        merged = carry_series(changes, tree, NO_ADAPTER)
    except InputError as error:
        return replace(seen, sighting="altered", places=[f"its recorded diff cannot be read ({error.message})"])
    if not changes:
        return replace(seen, sighting="altered", places=["its record holds no diff"])
    if merged.has_fix:
        return replace(seen, sighting="intact")
    if _some_remains(changes, merged, tree) and (later := _amended_by(record, changes, carried, tree)):
        return replace(seen, sighting="amended", places=later)
    if merged.files and _removes_lines(merged, tree):
        return replace(seen, sighting="undone", places=sorted(merged.files))
    if merged.files:
        return replace(seen, sighting="gone", places=sorted(merged.files))
    places = {" in ".join(filter(None, (conflict.definition, conflict.path))) for conflict in merged.conflicts}
    return replace(seen, sighting="altered", places=sorted(filter(None, places)))


def _digest(tree: Tree, path: str) -> str | None:
    file = tree.read(path)
    return file.sha256 if file else None


def _code_of(changes: Sequence[Change]) -> list[Change]:
    """Without tests and documents, which a fork may change without losing the fix, unless those are all there is."""
    return select(changes, lambda file: is_product(file.path))[0] or [change for change in changes if change.files]


def _some_remains(changes: Sequence[Change], merged: Merged, tree: Tree) -> bool:
    """A later fix may rewrite a fix, or take back a part. One that takes back all of it has removed it."""
    if merged.conflicts:
        return True
    undone = take_out(changes, tree)
    return bool(undone.files or undone.conflicts)


def _removes_lines(merged: Merged, tree: Tree) -> bool:
    """Whether carrying the change again would take something out, so that the old code is back."""
    for path, new in merged.files.items():
        old = tree.read(path)
        if old and {line for line in split_lines(old.data) if line.strip()} - set(
            split_lines(new.data if new else b"")
        ):
            return True
    return False


def _amended_by(record: Record, changes: Sequence[Change], carried: CarriedFixes, tree: Tree) -> list[str]:
    """The later records that rewrote the fix's lines, if the fix is there once their changes are taken out."""
    paths = {file.path for change in changes for file in change.files}
    amending = []
    for later in reversed(carried.written_after(record)):
        if paths.isdisjoint(file.path for file in later.facts.result.files):
            continue
        try:
            undone = take_out(select([carried.change_of(later)], lambda file: file.path in paths)[0], tree)
        except InputError:
            return []
        if undone.files:
            tree = Overlay(tree, undone.files)
            amending.append(later.fix)
            if carry_series(changes, tree, NO_ADAPTER).has_fix:
                return sorted(set(amending))
    return []
