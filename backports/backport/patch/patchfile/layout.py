"""Finds the commits in a patch file, and where each one's message ends and its diff begins."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from backport.patch.patchfile.envelope import FIELD, LOG_START, MAIL_START, Envelope
from backport.patch.patchfile.hunks import HEADER, extent
from backport.patch.patchfile.sections import starts_diff
from backport.patch.patchfile.source import Source

_SUMMARY = re.compile(rb" (\d{1,9}) files? changed(?:, (\d{1,9}) insertions?\(\+\))?(?:, (\d{1,9}) deletions?\(-\))?")
_OPENING_FIELDS = (b"From: ", b"Subject: ", b"Description:", b"Author: ")
_PREAMBLE = (b"diff -", b"Index: ", b"=" * 20, b"Only in ", b"Binary files ", b"Submodule ")


class Layout(Struct, frozen=True):
    """`promised` is the number of files and of changed lines in the diffstat, if there is one."""

    message_end: int
    diff_start: int
    promised: tuple[int, int] | None = None


def split_commits(source: Source) -> Iterator[Source]:
    start, in_diff = 0, False
    for index in _outside_hunks(source):
        line = source.text(index)
        marked = (MAIL_START.match(line) or LOG_START.match(line)) and FIELD.match(source.text(index + 1))
        # A message may quote `git show`, so only a log goes on with one before its diff.
        quoted = line.startswith(b"commit") and not in_diff and not LOG_START.match(source.text(start))
        if (marked and not (quoted and MAIL_START.match(source.text(start)))) or (
            in_diff and line.startswith(_OPENING_FIELDS)
        ):
            if index > start:
                yield source.cut(start, index)
            start, in_diff = index, False
        elif starts_diff(source, index):
            in_diff = True
        elif line == b"---" or (line and source.text(index - 1) == b"" and not line.startswith(_PREAMBLE)):
            in_diff = False
    yield source.cut(start)


def find_layout(envelope: Envelope) -> Layout:
    """A message may quote diffs and hold `---` lines of its own, so the real separator is the last one."""
    body = envelope.body
    starts: list[int] = []
    rules: list[int] = []
    summary: tuple[int, tuple[int, int]] | None = None
    for index in _outside_hunks(body):
        line = body.text(index)
        if starts_diff(body, index):
            starts.append(index)
        elif line.rstrip() == b"---":
            rules.append(index)
        elif (found := _SUMMARY.match(line)) and rules and (not starts or starts[-1] < rules[-1]):
            summary = rules[-1], (int(found[1]), int(found[2] or 0) + int(found[3] or 0))

    has_message = bool(envelope.fields) and not envelope.is_log
    before_diff = [rule for rule in rules if starts and rule < starts[-1]]
    if summary and (has_message or not starts or summary[0] < starts[0]):
        return Layout(summary[0], _first_after(body, starts, summary[0]), summary[1])
    if has_message and before_diff:
        return Layout(before_diff[-1], _first_after(body, starts, before_diff[-1]))
    if has_message and envelope.commit:
        # Without a diffstat, git sets its diff off by an empty line, and has none between files.
        starts = [at for at in starts if body.text(at).startswith(b"diff ") and not body.text(at - 1)][-1:] or starts
    start = _first_after(body, starts, -1)
    return Layout(min([start, *before_diff]), start)


def _first_after(body: Source, starts: list[int], after: int) -> int:
    start = next((start for start in starts if start > after), len(body))
    while start - 1 > after and body.text(start - 1).startswith(_PREAMBLE):
        start -= 1
    return start


def _outside_hunks(source: Source) -> Iterator[int]:
    """A miscounted hunk is not skipped: it may be one that a message quotes in part."""
    index = checked = 0
    while index < len(source):
        yield index
        if index >= checked and (header := HEADER.match(source.lines[index])):
            checked, old, new = extent(source, index, header)
            if not old and not new:
                index = checked
                continue
        index += 1
