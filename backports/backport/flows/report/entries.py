"""What a fork's records say about each fix, beside what an audit finds in its code today."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.provenance.carried import CarriedFixes
from backport.provenance.findings import Audit, CarriedFix
from backport.provenance.store import Record, record_files
from backport.read.target import open_target


class Entry(Struct, frozen=True):
    """`record` is the live application; for a fix without one, its last event. `history` has all of them."""

    record: Record
    history: tuple[Record, ...]
    audited: CarriedFix | None

    @property
    def steps(self) -> list[Record]:
        """The record, then the applications that it upgraded."""
        return CarriedFixes(list(self.history)).steps_of(self.record)[::-1]

    @property
    def later(self) -> list[Record]:
        """The verifications of this same content since the record."""
        since = self.history[self.history.index(self.record) + 1 :]
        return [
            one for one in since if one.event == "verified" and one.facts.fix.digest == self.record.facts.fix.digest
        ]

    @property
    def parity(self) -> Record | None:
        """The last parity run of this same content. It may have been made before the fix was applied."""
        digest = self.record.facts.fix.digest
        return next(
            (one for one in reversed(self.history) if one.facts.parity and one.facts.fix.digest == digest), None
        )


def gather(workspace: Workspace, audit: Audit) -> list[Entry]:
    histories = defaultdict(list)
    for record in workspace.records():
        histories[record.identity].append(record)
    audited = {fix.record: fix for fix in audit.results}
    entries = []
    for history in histories.values():
        live = [record for record in history if record.name in audited]
        writes = [record for record in history if record.event != "verified"]
        proofs = [record for record in history if not record.facts.parity]
        record = (live or writes or proofs or history)[-1]
        entries.append(Entry(record, tuple(history), audited.get(record.name)))
    return entries


def select(entries: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    """By label, patch set name or upstream commit id."""
    chosen: dict[str, Entry] = {}
    for name in names:
        found = [entry for entry in entries if answers_to(entry.record, name)]
        if not found:
            known = ", ".join(entry.record.fix for entry in entries[:20]) or "none"
            raise InputError(f"there is no record of {name}", hint=f"Fixes with records here: {known}.")
        chosen.update({entry.record.name: entry for entry in found})
    return list(chosen.values())


def answers_to(record: Record, name: str) -> bool:
    is_commit = len(name) >= 7 and (record.origin.commit or "").startswith(name)
    is_file = record.facts.fix.source == "patch-file" and Path(name).name == Path(record.fix).name
    return is_commit or is_file or name in (record.fix, record.facts.fix.name)


def added_since(entries: Sequence[Entry], workspace: Workspace, revision: str) -> list[Entry]:
    """Those whose record the revision does not have."""
    if not workspace.target.git:
        raise InputError("--since needs a git repository, and this is a plain folder", hint="Name the fixes instead.")
    known = {name for name, _ in record_files(open_target(workspace.target.folder, onto=revision).tree)}
    return [entry for entry in entries if entry.record.name not in known]
