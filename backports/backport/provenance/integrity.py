"""Whether the records are all there, unedited, and signed by whom the auditor trusts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from backport.errors import InputError
from backport.provenance.findings import CheckedRecord, Finding, Signature
from backport.provenance.message import RECORD_TRAILER
from backport.provenance.signing import PublicKey, stated_key
from backport.provenance.statements import is_envelope
from backport.provenance.store import NAME, RECORDS, Record, in_order, parse_record
from backport.read.target import Target

# A squash indents or bullets the messages that it joins, so the trailer may be anywhere.
_NAMED_IN_COMMIT = re.compile(rf"^[ \t*>-]*{RECORD_TRAILER}:\s+({NAME.pattern})", re.MULTILINE)
_RESTORE = f"Restore it from history: `git log --all --full-history -- {RECORDS}/NAME` shows where it was."


@dataclass
class Ledger:
    """Only `trusted` records may end an application or explain an edit."""

    intact: list[Record] = field(default_factory=list)
    trusted: list[Record] = field(default_factory=list)
    checked: dict[str, CheckedRecord] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def check_records(files: Iterable[tuple[str, bytes]], keys: Sequence[PublicKey], require_signed: bool) -> Ledger:
    ledger = Ledger()
    intact = {}
    for name, data in files:
        ledger.names.add(name)
        try:
            record = parse_record(name, data)
        except InputError as error:
            hint = error.hint or _RESTORE
            ledger.findings.append(Finding(kind="unreadable-record", message=error.message, record=name, hint=hint))
            continue
        if record.is_intact:
            intact[name] = record
        else:
            message = "its content does not match its name: it was edited or renamed"
            ledger.findings.append(Finding(kind="edited-record", message=message, record=name, hint=_RESTORE))

    ledger.intact = in_order(intact.values())
    for record in ledger.intact:
        signature, key = _signature(record, keys)
        facts = record.facts
        ledger.checked[record.name] = CheckedRecord(
            name=record.name,
            event=record.event,
            fix=record.fix,
            time=facts.time,
            by=facts.actor.name,
            signature=signature,
            key=key,
        )
        if finding := _objection(ledger.checked[record.name], require_signed or bool(keys)):
            ledger.findings.append(finding)
        else:
            ledger.trusted.append(record)
    return ledger


def missing_records(ledger: Ledger, target: Target) -> Iterator[Finding]:
    witnesses = {
        name: f"commit {commit[:12]}" for name, commit in _named_in_commits(target) if name not in ledger.names
    }
    if witnesses:  # A commit may speak of another target, in a folder below this one.
        for path in target.tree.paths():
            witnesses.pop(path.partition(f"/{RECORDS}/")[2], None)
    for record in ledger.intact:
        for name in (*record.facts.previous, *record.facts.supersedes):
            witnesses.setdefault(name, f"the later record {record.name}")
    hint = f"{_RESTORE} If it is kept outside the fork, pass --records."
    for name in sorted(witnesses.keys() - ledger.names):
        message = f"it is missing, though {witnesses[name]} names it"
        yield Finding(kind="missing-record", message=message, record=name, hint=hint)


def _named_in_commits(target: Target) -> Iterator[tuple[str, str]]:
    if target.git and target.head:
        options = ("-z", "--no-notes", "--full-history", "--format=%H%n%B", "-F", f"--grep={RECORD_TRAILER}:")
        log = target.git.run("log", *options, target.head, "--", *(["."] if target.prefix else []))
        for entry in log.decode(errors="replace").split("\0"):
            commit, _, message = entry.partition("\n")
            yield from ((name, commit) for name in _NAMED_IN_COMMIT.findall(message))


def _signature(record: Record, keys: Sequence[PublicKey]) -> tuple[Signature, str | None]:
    """The outer signature covers everything in the file, so the inner ones are not needed."""
    document, claimed = msgspec.json.decode(record.data), record.facts.actor.key
    if not is_envelope(document):
        return "invalid" if claimed else "unsigned", None
    for key in sorted(keys, key=lambda key: key.text != claimed):
        if key.verifies(document):
            return "verified", key.id
    own = stated_key(claimed) if claimed else None
    if not own or not own.verifies(document):
        return "invalid", None
    return "untrusted" if keys else "unchecked", own.id


def _objection(record: CheckedRecord, must_be_signed: bool) -> Finding | None:
    name, fix = record.name, record.fix
    if record.signature == "invalid":
        message = "it claims a signature that does not match its content"
        return Finding(kind="invalid-signature", message=message, record=name, fix=fix, hint=_RESTORE)
    if record.signature == "untrusted":
        message = f"it is signed by {record.key}, which is not among the trusted keys"
        hint = "If you trust that signer, add their public key with another --key."
        return Finding(kind="untrusted-signature", message=message, record=name, fix=fix, hint=hint)
    if record.signature == "unsigned" and must_be_signed:
        return Finding(kind="unsigned-record", message="it is unsigned", record=name, fix=fix)
    return None
