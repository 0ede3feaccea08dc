"""A scan as a table for the terminal, or in Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import click

from backport.flows.scan.entry import Entry, Scanned
from backport.render.escape import markdown, markdown_code, one_line

_HEADS = ("Commit", "Status", "Method", "Files", "Test", "Subject")
_COLOURS = {"applies": "yellow", "present": "green", "not-affected": "green", "declined": "blue"}
_MOST_NAMED = 3


def terminal(scanned: Scanned, everything: bool) -> str:
    entries = _shown(scanned, everything)
    rows = [_HEADS, *map(_cells, entries)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(_HEADS) - 1)]
    padded = [[*(cell.ljust(width) for cell, width in zip(row, widths, strict=False)), row[-1]] for row in rows]
    lines = [click.style("  ".join(padded[0]), bold=True)] if entries else []
    for entry, row in zip(entries, padded[1:], strict=True):
        row[1] = click.style(row[1], fg=_COLOURS.get(_status(entry), "red"))
        lines += ["  ".join(row), *(click.style(" " * (widths[0] + 2) + note, dim=True) for note in _notes(entry))]
    return "\n".join([*lines, "", *_summary(scanned, everything)]).lstrip("\n")


def as_markdown(scanned: Scanned, everything: bool) -> str:
    lines = [*(markdown(line) + "\n" for line in _summary(scanned, everything))]
    if entries := _shown(scanned, everything):
        lines += [f"| {' | '.join(_HEADS)} | Notes |", "| --- " * (len(_HEADS) + 1) + "|"]
    for entry in entries:
        commit, *others = _cells(entry)
        cells = [markdown_code(commit), *map(markdown, others), "<br>".join(map(markdown, _notes(entry)))]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _shown(scanned: Scanned, everything: bool) -> list[Entry]:
    return [entry for entry in scanned.entries if everything or entry.is_open]


def _status(entry: Entry) -> str:
    return "declined" if entry.declined is not None and entry.status != "present" else entry.status


def _cells(entry: Entry) -> tuple[str, ...]:
    method = f"{entry.method}, needs review" if entry.needs_review and entry.method else entry.method or ""
    test = entry.proof if entry.proof_reason else "yes" if entry.has_test else "no"
    return entry.fix, _status(entry), method, str(len(entry.files)), test, one_line(entry.title)


def _notes(entry: Entry) -> list[str]:
    titles = {commit: title for problem in entry.problems for commit, title in problem.subjects.items()}
    notes = [f"declined: {entry.declined}"] if entry.declined is not None else []
    if entry.proof_reason and entry.proof == "unverified":
        notes.append(f"no proof: {entry.proof_reason[:200]}")
    if entry.status == "not-affected":
        notes.append(entry.reason)
    elif entry.problems and (entry.status == "broken" or not entry.prerequisites):
        first = entry.problems[0]
        notes.append(f"{first.path}: {first.message}" if first.path else first.message)
    notes += _some([f"lacks {commit[:12]} {titles.get(commit, '')}" for commit in entry.prerequisites])
    notes += _some([f"{later.commit[:12]} {later.kind} it: {later.subject}" for later in entry.follow_ups])
    notes += _some([f"the fork changed {place}" for place in entry.fork_changed])
    return list(map(one_line, notes))


def _some(notes: Sequence[str]) -> list[str]:
    more = len(notes) - _MOST_NAMED
    return [*notes[:_MOST_NAMED], f"and {more} more"] if more > 1 else list(notes)


def _summary(scanned: Scanned, everything: bool) -> list[str]:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(map(_status, scanned.entries)).most_common())
    total = len(scanned.entries)
    lines = [f"{total} upstream {'fix' if total == 1 else 'fixes'} up to {scanned.tip[:12]}{counts and ': '}{counts}."]
    if scanned.fork_point:
        lines.append(f"The fork left upstream at {scanned.fork_point[:12]}, judging by {scanned.found_by}.")
    if hidden := total - len(_shown(scanned, everything)):
        lines.append(f"--all also lists the {hidden} that need no decision.")
    return [*lines, *scanned.warnings]
