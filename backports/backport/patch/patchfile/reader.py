"""From a patch file's bytes to changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import Struct

from backport.errors import InputError
from backport.model import limits
from backport.model.change import Change, FileChange
from backport.model.values import replace
from backport.patch.patchfile.decode import decode
from backport.patch.patchfile.envelope import Envelope, open_envelope
from backport.patch.patchfile.layout import Layout, find_layout, split_commits
from backport.patch.patchfile.sections import Section, read_sections, refuse_unreadable
from backport.patch.patchfile.source import Source


class Described(Struct, frozen=True):
    """A change, with its mail or DEP-3 fields by lower-case name.

    There is a section for each of its files. `header` and `trailer` are the text before and after its diff.
    """

    change: Change
    fields: dict[str, str]
    sections: tuple[Section, ...] = ()
    header: bytes = b""
    trailer: bytes = b""


def read_patch(data: bytes, name: str) -> list[Change]:
    """The changes in the order to apply them. `name` is for messages. Raises only InputError."""
    return [described.change for described in read_described(data, name)]


def read_described(data: bytes, name: str, strip: int | None = None) -> list[Described]:
    """`strip` is the number of leading folders to drop from the names, if that is known."""
    described = read_with_stubs(data, name, strip)
    for section in (section for each in described for section in each.sections):
        if section.missing_content:
            raise section.missing_content
    return described


def read_with_stubs(data: bytes, name: str, strip: int | None = None) -> list[Described]:
    """Also takes sections that leave out their content. The caller has to settle each of those."""
    source = decode(data, name)
    envelopes = [open_envelope(part) for part in split_commits(source)]
    budget = _Budget(name)
    commits: list[list[Described]] = []
    preface = b""
    for envelope in envelopes:
        if found := _read_commit(envelope, budget, strip, preface):
            commits.append(found)
        preface = b"" if found else preface + envelope.head + b"".join(envelope.body.lines)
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

    def charge(self, file: FileChange) -> None:
        deltas = (file.clues.delta, file.clues.reverse_delta) if file.clues else ()
        self.spent += sum(len(data) for data in (file.old, file.new, *deltas) if data)
        if self.spent > 4 * limits.MAX_PATCH_BYTES:
            raise InputError(f"the patch unpacks to more than {4 * limits.MAX_PATCH_BYTES >> 20} MiB", where=self.name)


def _read_commit(envelope: Envelope, budget: _Budget, strip: int | None, preface: bytes) -> list[Described]:
    """`preface` is the text of the mails without a diff that stand before this one, such as a cover letter."""
    if envelope.is_cover_letter:
        return []
    layout = find_layout(envelope)
    diff = envelope.body.cut(layout.diff_start)
    sections, end = [], 0
    for section, section_end in read_sections(diff, strip):
        budget.charge(section.file)
        sections.append(section)
        end = section_end
    files = [section.file for section in sections]
    if files and not envelope.fields:
        for index in range(layout.diff_start):
            refuse_unreadable(envelope.body, index)
    _check_complete(envelope.body, layout, files)
    change = Change((), envelope.message(layout.message_end), envelope.author, envelope.date, envelope.upstream_commit)
    steps = [
        Described(replace(change, files=tuple(section.file for section in step)), envelope.fields, step)
        for step in _steps(sections)
    ]
    if steps:
        header = preface + envelope.head + b"".join(envelope.body.lines[: layout.diff_start])
        steps[0] = replace(steps[0], header=header)
        steps[-1] = replace(steps[-1], trailer=b"".join(diff.lines[end:]))
    return steps


def _check_complete(body: Source, layout: Layout, files: list[FileChange]) -> None:
    """Only the diffstat shows a cut between two hunks. If the signature is there, they were taken out on purpose."""
    if layout.promised is None or any(body.text(index) in (b"-- ", b"--") for index in range(len(body))[-8:]):
        return
    changed = sum(line.startswith((b"+", b"-")) for line in body.lines[layout.diff_start :])
    labels = sum(line.startswith(b"+++ ") for line in body.lines[layout.diff_start :])
    if len(files) < layout.promised[0] or changed - 2 * min(labels, len(files)) < layout.promised[1]:
        hint = "If you took hunks out on purpose, delete the diffstat too."
        raise body.error(len(body), "the patch is truncated: it holds less than its diffstat lists", hint)


def _steps(sections: Iterable[Section]) -> Iterator[tuple[Section, ...]]:
    """Diffs that were joined with `cat` may touch a file twice. Each step touches it once."""
    step: dict[str, Section] = {}
    for section in sections:
        file = section.file
        earlier = step[file.path].file if file.path in step else None
        if earlier and earlier.new_path is None and earlier.has_images and file.old_path is None:
            # git writes a file that becomes a link, or the reverse, as a deletion and a creation.
            file = replace(file, old_path=earlier.old_path, old=earlier.old, old_mode=earlier.old_mode)
        elif earlier:
            yield tuple(step.values())
            step = {}
        step[file.path] = replace(section, file=file)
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
