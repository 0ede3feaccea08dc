"""From a patch file's bytes to changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from backport.errors import InputError
from backport.model import limits
from backport.model.change import Change, FileChange
from backport.patch.patchfile.decode import decode
from backport.patch.patchfile.envelope import Envelope, open_envelope
from backport.patch.patchfile.layout import Layout, find_layout, split_commits
from backport.patch.patchfile.sections import read_files, refuse_unreadable
from backport.patch.patchfile.source import Source


@dataclass(frozen=True)
class Described:
    """A change, with its mail or DEP-3 fields by lower-case name."""

    change: Change
    fields: dict[str, str]


def read_patch(data: bytes, name: str) -> list[Change]:
    """The changes in the order to apply them. `name` is for messages. Raises only InputError."""
    return [described.change for described in read_described(data, name)]


def read_described(data: bytes, name: str, strip: int | None = None) -> list[Described]:
    """`strip` is the number of leading folders to drop from plain diffs' names, if that is known."""
    source = decode(data, name)
    envelopes = [open_envelope(part) for part in split_commits(source)]
    budget = _Budget(name)
    commits = [found for envelope in envelopes if (found := _read_commit(envelope, budget, strip))]
    if not commits:
        for index in range(len(source)):
            refuse_unreadable(source, index)
        message = "this file holds no diff" if source.next_filled(0) < len(source) else "the patch is empty"
        raise InputError(message, where=name, hint="Make one with git diff, git format-patch or diff -ruN.")
    if any(envelope.is_log for envelope in envelopes) and not _oldest_first([found[0].change for found in commits]):
        commits.reverse()
    return [described for found in commits for described in found]


@dataclass
class _Budget:
    """Deflated data can grow a thousandfold, so the limit holds for what a patch unpacks to as well."""

    name: str
    spent: int = 0

    def charge(self, file: FileChange) -> FileChange:
        deltas = (file.clues.delta, file.clues.reverse_delta) if file.clues else ()
        self.spent += sum(len(data) for data in (file.old, file.new, *deltas) if data)
        if self.spent > 4 * limits.MAX_PATCH_BYTES:
            raise InputError(f"the patch unpacks to more than {4 * limits.MAX_PATCH_BYTES >> 20} MiB", where=self.name)
        return file


def _read_commit(envelope: Envelope, budget: _Budget, strip: int | None) -> list[Described]:
    if envelope.is_cover_letter:
        return []
    layout = find_layout(envelope)
    diff = envelope.body.cut(layout.diff_start)
    files = [budget.charge(file) for file in read_files(diff, strip)]
    if files and not envelope.fields:
        for index in range(layout.diff_start):
            refuse_unreadable(envelope.body, index)
    _check_complete(envelope.body, layout, files)
    change = Change((), envelope.message(layout.message_end), envelope.author, envelope.date, envelope.upstream_commit)
    return [Described(replace(change, files=step), envelope.fields) for step in _steps(files)]


def _check_complete(body: Source, layout: Layout, files: list[FileChange]) -> None:
    """Only the diffstat shows a cut between two hunks. If the signature is there, they were taken out on purpose."""
    if layout.promised is None or any(body.text(index) in (b"-- ", b"--") for index in range(len(body))[-8:]):
        return
    changed = sum(line.startswith((b"+", b"-")) for line in body.lines[layout.diff_start :])
    labels = sum(line.startswith(b"+++ ") for line in body.lines[layout.diff_start :])
    if len(files) < layout.promised[0] or changed - 2 * min(labels, len(files)) < layout.promised[1]:
        hint = "If you took hunks out on purpose, delete the diffstat too."
        raise body.error(len(body), "the patch is truncated: it holds less than its diffstat lists", hint)


def _steps(files: Iterable[FileChange]) -> Iterator[tuple[FileChange, ...]]:
    """Diffs that were joined with `cat` may touch a file twice. Each step touches it once."""
    step: dict[str, FileChange] = {}
    for file in files:
        earlier = step.get(file.path)
        if earlier and earlier.new_path is None and file.old_path is None:
            # git writes a file that becomes a link, or the reverse, as a deletion and a creation.
            file = replace(file, old_path=earlier.old_path, old=earlier.old, old_mode=earlier.old_mode)
        elif earlier:
            yield tuple(step.values())
            step = {}
        step[file.path] = file
    if step:
        yield tuple(step.values())


def _oldest_first(changes: list[Change]) -> bool:
    """`git log` lists the newest first unless told otherwise. Blob ids show which it did, and failing those, dates."""
    from datetime import datetime

    seen: dict[str, tuple[str, str]] = {}
    for file in itertools.chain.from_iterable(change.files for change in changes):
        if file.clues and file.clues.old_id:
            old_id, new_id = seen.get(file.path, ("", ""))
            if (new_id == file.clues.old_id) != (old_id == file.clues.new_id):
                return new_id == file.clues.old_id
            seen[file.path] = file.clues.old_id, file.clues.new_id
    first, last = changes[0].date, changes[-1].date
    return bool(first and last and datetime.fromisoformat(first).timestamp() < datetime.fromisoformat(last).timestamp())
