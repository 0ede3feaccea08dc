"""Records as files: their names, how they are read, and which of them still hold."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from backport.errors import InputError
from backport.formats.record import RECORD_FORMAT, Event, Facts, RecordedFix, RecordedOrigin
from backport.model.tree import STATE_FOLDER, Overlay, Tree
from backport.model.values import replace
from backport.provenance.statements import RECORD, open_envelope, unpack
from backport.result import Result

RECORDS = STATE_FOLDER
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*\.(?:applied|verified|upgraded|reverted|retired)\.[0-9a-f]{32}\.json")


@dataclass(frozen=True)
class Record:
    name: str
    data: bytes = field(repr=False)
    facts: Facts = field(repr=False, compare=False)

    @property
    def event(self) -> Event:
        return self.facts.event

    @property
    def fix(self) -> str:
        return self.facts.fix.label

    @property
    def origin(self) -> RecordedOrigin:
        return self.facts.origin

    @property
    def patch(self) -> bytes:
        return self.facts.patch_base64 or self.facts.patch.encode()

    @property
    def result(self) -> Result:
        return replace(self.facts.result, diff=self.patch.decode(errors="replace"), record=self.name)

    @property
    def identity(self) -> str:
        return identity_of(self.facts.fix)

    @property
    def is_intact(self) -> bool:
        return self.name == record_name(self.facts, self.data)


def identity_of(fix: RecordedFix) -> str:
    """What all events of one fix share. A patch file's name says nothing of its content, so its digest is used."""
    return f"{fix.source}:{fix.name if fix.source == 'patch-set' else fix.digest}"


def record_name(facts: Facts, data: bytes) -> str:
    """Line endings are left out of the digest, because git may convert them on checkout."""
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", facts.fix.label))[:60] or "fix"
    digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
    return f"{stem}.{facts.event}.{digest[:32]}.json"


def parse_record(name: str, data: bytes) -> Record:
    """Neither the name nor a signature is checked here."""
    newer = InputError("this record has a newer format", where=name, hint="Upgrade backport to read it.")
    try:
        statement = open_envelope(unpack(msgspec.json.decode(data))["record"])
        if statement["predicateType"] != RECORD:
            is_ours = statement["predicateType"].startswith(RECORD.removesuffix("1"))
            raise newer if is_ours else ValueError("its predicate is of another type")
        if statement["predicate"]["format"] > RECORD_FORMAT:
            raise newer
        return Record(name, data, msgspec.convert(statement["predicate"], Facts))
    except KeyError as error:
        raise InputError(f"this is not a record: it lacks {error}", where=name) from None
    except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not a record: {error}", where=name) from None


def record_files(tree: Tree, folder: Path | None = None) -> Iterator[tuple[str, bytes]]:
    """The name and content of each `.json` file among the fork's records, and then in `folder`."""
    for name in _names_in_tree(tree):
        if file := tree.read(f"{RECORDS}/{name}"):
            yield name, file.data
    for name in _names_in_folder(folder) if folder else ():
        if folder and (folder / name).is_file():
            yield name, (folder / name).read_bytes()


def load_records(tree: Tree, folder: Path | None = None) -> list[Record]:
    """Oldest first. Unreadable and edited records are left out: `audit` reports them."""
    records = {}
    for name, data in record_files(tree, folder):
        try:
            record = parse_record(name, data)
        except InputError:
            continue
        if record.is_intact:
            records[name] = record
    return in_order(records.values())


def in_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (record.facts.sequence, record.facts.time, record.name))


def standing(records: Sequence[Record]) -> list[Record]:
    """The applications that no later event ended. Branches that each applied a fix leave one each."""
    ended = {(name, record.identity) for record in records for name in record.facts.supersedes}
    applications = (record for record in records if record.event in ("applied", "upgraded"))
    return [record for record in applications if (record.name, record.identity) not in ended]


def carried(records: Sequence[Record]) -> list[Record]:
    """The live application of each fix, oldest first."""
    newest_last = sorted(in_order(standing(records)), key=lambda record: record.facts.fix.version)
    return in_order({record.identity: record for record in newest_last}.values())


def _names_in_folder(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(folder) if entry.name.endswith(".json"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _names_in_tree(tree: Tree) -> list[str]:
    if tree.folder:  # Listing one folder is far cheaper than listing an engine.
        return _names_in_folder(tree.folder / RECORDS)
    below, paths = (_names_in_tree(tree.base), tree.files) if isinstance(tree, Overlay) else ([], tree.paths())
    split = (path.rpartition("/") for path in paths)
    return sorted({*below, *(name for parent, _, name in split if parent == RECORDS and name.endswith(".json"))})
