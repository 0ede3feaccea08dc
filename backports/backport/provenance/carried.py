"""What a fork's records say it carries. They only say what to look for: the code decides."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from backport.errors import InputError
from backport.formats.patchset import Origin
from backport.model.fix import Fix
from backport.model.tree import Overlay, Tree
from backport.plan import Plan, plan_fix
from backport.provenance.store import Record, carried
from backport.read.fixes import fix_from_changes


class CarriedFixes:
    def __init__(self, records: list[Record]) -> None:
        self.records = records

    @cached_property
    def by_label(self) -> dict[str, Record]:
        """The application that each fix's records leave standing, oldest first."""
        return {record.fix: record for record in carried(self.records)}

    def find(self, name: str) -> Record | None:
        """By label, by a patch set's or a file's name, or by the start of the upstream commit's id."""
        found = [
            record
            for label, record in self.by_label.items()
            if label in (name, Path(name).name)
            or label.partition("@")[0] == name
            or (len(name) >= 7 and (record.origin.commit or "").startswith(name))
        ]
        if len(found) > 1:
            raise InputError(f"`{name}` could mean {' or '.join(record.fix for record in found)}", hint="Name one.")
        return found[0] if found else None

    def record_of(self, fix: Fix) -> Record | None:
        record = self.by_label.get(fix.label)
        if record and record.facts.fix.digest == fix.digest:
            return record
        return next((record for record in self.by_label.values() if record.facts.fix.digest == fix.digest), None)

    def as_fix(self, record: Record) -> Fix:
        """What the record says was written, after the versions that it upgraded."""
        from backport.patch.patchfile import read_patch

        chain = [record]
        for earlier in reversed(self.records) if record.event == "upgraded" else ():
            if chain[0].event == "upgraded" and earlier.name in chain[0].facts.supersedes:
                chain.insert(0, earlier)
        changes = [change for link in chain if link.patch for change in read_patch(link.patch, link.name)]
        origin = Origin(**{name: getattr(record.origin, name) for name in Origin.__struct_fields__})
        fix, facts = fix_from_changes(changes, record.fix, origin=origin), record.facts.fix
        spec = structs.replace(fix.spec, title=facts.title, name=facts.name, version=facts.version)
        if facts.source == "patch-set":  # Its regression is in its folder, whatever tests it brought along.
            spec = structs.replace(spec, regression=None)
        return replace(fix, spec=spec, source=facts.source, digest=facts.digest, in_fork_terms=True)

    def why_present(self, plan: Plan) -> str | None:
        """A fix that was resolved, or that a later one built on, conflicts with upstream's text for good."""
        record = self.record_of(plan.fix)
        if record is None or not (plan.fix.in_fork_terms or set(record.result.left_out) <= set(plan.result.left_out)):
            return None
        from backport.plan.carry import take_out

        def has(other: Record, tree: Tree) -> bool:
            return plan_fix(self.as_fix(other), tree, plan.adapter).result.status == "present"

        if has(record, plan.tree):
            return "the fork's code has the fix as it was written here"
        paths, live = {file.path for file in record.result.files}, list(self.by_label.values())
        later = [r for r in live[live.index(record) + 1 :] if paths.intersection(f.path for f in r.facts.result.files)]
        tree = plan.tree
        for other in reversed(later):
            undone = take_out(self.as_fix(other).changes, tree)
            if undone.conflicts or not has(other, tree):
                return None
            tree = Overlay(tree, undone.files)
        if later and has(record, tree):
            return f"the fork's code has the fix as {', '.join(other.fix for other in later)} changed it since"
        return None
