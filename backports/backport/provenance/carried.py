"""What a fork's records say it carries. They only say what to look for: the code decides."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path

from backport.errors import EnvironmentFault, InputError
from backport.formats.patchset import Origin
from backport.model.change import Change, FileChange
from backport.model.evidence import Reinstall
from backport.model.fix import Fix
from backport.model.selection import select
from backport.model.values import replace
from backport.provenance.installs import reinstall_since
from backport.provenance.store import Record, carried
from backport.read.fixes import fix_from_changes
from backport.read.installed import Site
from backport.system.blobs import blobs_of
from backport.system.git import Git


class CarriedFixes:
    """`records` are oldest first. `git` is the fork's repository, which may still hold the files that they describe.

    `site` has the distributions that are installed in the fork now.
    """

    def __init__(self, records: list[Record], git: Git | None = None, site: Site | None = None) -> None:
        self.records = records
        self._blobs = blobs_of(git.offline()) if git else None
        self._site = site
        self._by_name = {record.name: record for record in records}
        self._changes: dict[str, Change] = {}

    @cached_property
    def standing(self) -> list[Record]:
        """The application that each fix's records leave standing, oldest first."""
        return carried(self.records)

    @cached_property
    def retirements(self) -> dict[str, Record]:
        """By the name of the application that each ended, for the fixes that were not carried again since."""
        last_events = {record.identity: record for record in self.records if record.event != "verified"}
        ended = (record for record in last_events.values() if record.event == "retired")
        return {name: record for record in ended for name in record.facts.supersedes[-1:] if name in self._by_name}

    @cached_property
    def retired(self) -> list[Record]:
        """The applications that `retire` ended."""
        return [self._by_name[name] for name in self.retirements]

    def find(self, name: str) -> Record | None:
        """By label, by a patch set's or a file's name, or by the start of the upstream commit's id."""
        found = [
            record
            for record in self.standing
            if record.fix in (name, Path(name).name)
            or record.fix.partition("@")[0] == name
            or (len(name) >= 7 and ((record.origin.commit or "").startswith(name) or record.name.startswith(name)))
        ]
        if len({record.fix for record in found}) > 1 or any(r.facts.fix.source == "patch-file" for r in found[1:]):
            meanings = " or ".join(f"{record.fix} ({record.name})" for record in found)
            raise InputError(
                f"`{name}` could mean {meanings}", hint="Give the patch file's path, or the record's name."
            )
        return found[-1] if found else None

    def record_of(self, fix: Fix) -> Record | None:
        """The standing or retired application of this very content, or else of a part of the same upstream commit."""
        candidates = [*reversed(self.standing), *self.retired]
        same = [record for record in candidates if record.facts.fix.digest == fix.digest]
        parts = (r for r in candidates if r.fix == fix.label and fix.source == r.facts.fix.source == "commit")
        return next((record for record in (*(r for r in same if r.fix == fix.label), *same, *parts)), None)

    def steps_of(self, record: Record) -> list[Record]:
        """The applications that this one upgraded or completed, oldest first, and then itself.

        Each holds only its own step.
        """
        steps = [record]
        while earlier := [self._by_name[name] for name in steps[0].facts.supersedes if name in self._by_name]:
            is_replaced = not _builds_on(steps[0]) and _paths(earlier[-1]) <= _paths(steps[0])
            if is_replaced or _is_for_another_release(earlier[-1], record):
                break
            steps.insert(0, earlier[-1])
        return steps

    def written_after(self, record: Record) -> list[Record]:
        return [later for later in self.records if later.facts.sequence > record.facts.sequence and later.patch]

    def left_out(self, record: Record) -> list[str]:
        """Upstream's files that were left out of a fix, less those that another application of it has brought."""
        is_commit = record.facts.fix.source == "commit"
        parts = [other for other in self.standing if is_commit and other.fix == record.fix]
        return [path for path in record.facts.result.left_out if all(path in p.facts.result.left_out for p in parts)]

    def changes_of(self, record: Record) -> list[Change]:
        """A fix that was applied again, after a file had lost it, replaces what was first written to that file."""
        changes: list[Change] = []
        for step in self.steps_of(record):
            if not _builds_on(step):
                changes = _without(changes, _paths(step))
            changes += [self.change_of(step)] if step.patch else []
        return changes

    def reinstall_since(self, record: Record) -> Reinstall | None:
        """What an installer has done to the package since this application, or since its retirement."""
        return reinstall_since(self.retirements.get(record.name, record).facts.installed, self._site)

    def is_uninstalled(self, record: Record) -> bool:
        reinstall = self.reinstall_since(record)
        return reinstall is not None and reinstall.is_uninstall

    def changes_in_place(self, record: Record) -> list[Change]:
        """What was written for a fix, without the files that an installer has replaced since."""
        reinstall = self.reinstall_since(record)
        changes = self.changes_of(record)
        return select(changes, lambda file: file.path not in reinstall.paths)[0] if reinstall else changes

    def change_of(self, record: Record) -> Change:
        """What one record says was written, in the fork's own paths and names."""
        from backport.patch.patchfile import read_patch

        if record.name not in self._changes:
            files = [file for change in read_patch(record.patch, record.name) for file in change.files]
            self._changes[record.name] = Change(tuple(self._with_whole_files(files, record)))
        return self._changes[record.name]

    def _with_whole_files(self, files: list[FileChange], record: Record) -> list[FileChange]:
        """Whole files make a better merge than hunks. One from git is taken only if it has the recorded digest."""
        ids = [blob for file in files if file.clues for blob in (file.clues.old_id, file.clues.new_id) if blob]
        try:
            blobs = [self._blobs.find(blob) for blob in ids] if self._blobs else []
        except EnvironmentFault:  # A partial clone lacks one, and an audit asks no server.
            blobs = []
        by_digest = {hashlib.sha256(data).hexdigest(): data for data in blobs if data is not None}
        pinned = {file.path: (file.before or "", file.after or "") for file in record.facts.result.files}
        completed = []
        for file in files:
            old, new = (by_digest.get(digest) for digest in pinned.get(file.path, ("", "")))
            is_whole = old is not None and new is not None and file.old_path == file.new_path
            completed.append(replace(file, old=old, new=new, hunks=(), clues=None) if is_whole else file)
        return completed

    def as_fix(self, record: Record) -> Fix:
        """What the record says was written, after the versions that it upgraded."""
        origin = Origin(**{name: getattr(record.origin, name) for name in Origin.__struct_fields__})
        fix = fix_from_changes(self.changes_of(record), record.fix, origin=origin, left_out=self.left_out(record))
        facts = record.facts.fix
        spec = replace(fix.spec, title=facts.title, name=facts.name, version=facts.version)
        if facts.source == "patch-set":  # Its regression is in its folder, whatever tests it brought along.
            spec = replace(spec, regression=None)
        return replace(fix, spec=spec, source=facts.source, digest=facts.digest, in_fork_terms=True)


def _is_for_another_release(earlier: Record, later: Record) -> bool:
    versions = {one.name: one.version for one in later.facts.installed}
    return any(versions.get(one.name, one.version) != one.version for one in earlier.facts.installed)


def _builds_on(record: Record) -> bool:
    """Whether an application adds to the one before it, as an upgrade or `--also-copies` on a present fix does."""
    hunks = record.facts.result.hunks
    return record.event == "upgraded" or (bool(hunks) and {hunk.rule for hunk in hunks} <= {"copy", "needed-import"})


def _paths(record: Record) -> set[str]:
    return {file.path for file in record.facts.result.files}


def _without(changes: list[Change], paths: set[str]) -> list[Change]:
    return select(changes, lambda file: file.path not in paths)[0]
