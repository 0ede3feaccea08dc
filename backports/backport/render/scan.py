"""A scan as a table for the terminal, or in Markdown, the most pressing fixes first."""

from __future__ import annotations

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import click
from msgspec import Struct

from backport.flows.scan.entry import Entry, Scanned
from backport.flows.scan.rank import grouped
from backport.render.escape import markdown, markdown_code, one_line
from backport.render.markdown import clipped

_COLOURS = {"applies": "yellow", "present": "green", "not-affected": "green", "declined": "blue"}
_MOST_NAMED = 3
_NARROWEST = 60


class View(Struct, frozen=True):
    """Which fixes are listed. Without `statuses` or `everything`, those that need a decision. `top` counts groups."""

    everything: bool = False
    statuses: Sequence[str] = ()
    top: int | None = None

    def takes(self, entry: Entry) -> bool:
        return status_word(entry) in self.statuses if self.statuses else self.everything or entry.is_open

    def rows(self, entries: Sequence[Entry]) -> list[tuple[str, Entry]]:
        """Each fix under its rank, or under `before` or `after` where it goes with another."""
        return [
            row
            for group in grouped(list(filter(self.takes, entries)))[: self.top]
            for row in (
                *(("before", entry) for entry in group.before),
                (str(group.fix.rank), group.fix),
                *(("after", entry) for entry in group.after),
            )
        ]


def terminal(scanned: Scanned, view: View) -> str:
    columns = max(shutil.get_terminal_size((120, 24)).columns, _NARROWEST)
    summary = [part for line in _summary(scanned, view) for part in textwrap.wrap(line, columns)]
    return "\n".join([*_table(view.rows(scanned.entries), columns), "", *summary]).lstrip("\n")


def _table(rows: Sequence[tuple[str, Entry]], columns: int) -> Iterator[str]:
    if not rows:
        return
    head = ("Rank", "Commit", "Status", "Subject")
    cells = [(place, entry.fix, status_word(entry), one_line(entry.title)) for place, entry in rows]
    widths = [max(len(row[column]) for row in (head, *cells)) for column in range(3)]

    def padded(row: Sequence[str]) -> list[str]:
        return [*map(str.ljust, row, widths), clipped(row[3], columns - sum(widths) - 6)]

    yield click.style("  ".join(padded(head)), bold=True)
    for (_, entry), row in zip(rows, map(padded, cells), strict=True):
        row[2] = click.style(row[2], fg=_COLOURS.get(status_word(entry), "red"))
        yield "  ".join(row)
        how = [_method(entry)] if entry.method and entry.method != "exact" else []
        how += [f"{entry.proof}: {one_line(entry.proof_reason)}"] if entry.proof != "unverified" else []
        for note in (*how, *_notes(entry)):
            yield click.style(clipped(" " * (widths[0] + 2) + note, columns), dim=True)


def as_markdown(scanned: Scanned, view: View) -> str:
    head = ("Rank", "Commit", "Status", "Method", "Files", "Test", "Subject", "Notes")
    lines = [*(markdown(line) + "\n" for line in _summary(scanned, view))]
    if rows := view.rows(scanned.entries):
        lines += [f"| {' | '.join(head)} |", "| --- " * len(head) + "|"]
    for place, entry in rows:
        test = entry.proof if entry.proof_reason else "yes" if entry.has_test else "no"
        facts = (status_word(entry), _method(entry), str(len(entry.files)), test)
        notes = "<br>".join(map(markdown, _notes(entry)))
        lines.append(f"| {' | '.join([place, markdown_code(entry.fix), *facts, markdown(entry.title), notes])} |")
    return "\n".join(lines)


def status_word(entry: Entry) -> str:
    if entry.declined is not None and entry.status != "present":
        return "declined"
    return "reverted" if entry.reverted else entry.status


def _method(entry: Entry) -> str:
    return f"{entry.method}, needs review" if entry.needs_review and entry.method else entry.method or ""


def _notes(entry: Entry) -> list[str]:
    titles = {commit: title for problem in entry.problems for commit, title in problem.subjects.items()}
    notes = [f"declined: {entry.declined}"] if entry.declined is not None else []
    if entry.ranked_for and entry.is_open:
        notes.append(f"ranked for: {', '.join(entry.ranked_for)}")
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


def _summary(scanned: Scanned, view: View) -> list[str]:
    counts = ", ".join(
        f"{count} {status}" for status, count in Counter(map(status_word, scanned.entries)).most_common()
    )
    total = len(scanned.entries)
    lines = [f"{total} upstream {'fix' if total == 1 else 'fixes'} up to {scanned.tip[:12]}{counts and ': '}{counts}."]
    if scanned.fork_point:
        lines.append(f"The fork left upstream at {scanned.fork_point[:12]}, judging by {scanned.found_by}.")
    taken = sum(map(view.takes, scanned.entries))
    if beyond := taken - len(view.rows(scanned.entries)):
        lines.append(f"--top leaves out {beyond} more.")
    if total > taken and not view.statuses:
        lines.append(f"--all also lists the {total - taken} that need no decision.")
    return [*lines, *scanned.warnings]
