"""A pull request's description, in the Markdown that all forges share. It says only what the records hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.flows.report.entries import Entry
from backport.render.escape import markdown
from backport.render.markdown import clipped, folded, paragraphs, table
from backport.render.report import one_fix, wording
from backport.render.report.repeat import how_to_repeat

LONGEST_BODY = 65_536  # GitHub refuses more.
_LONGEST_TITLE = 200


def describe(entries: Sequence[Entry], longest: int = LONGEST_BODY) -> str:
    """The fullest text of at most `longest` bytes. Details go first, then warnings in words, then rows of the table."""
    return next((text for text in map(paragraphs, _versions(entries)) if len(text.encode()) <= longest), "")


def _versions(entries: Sequence[Entry]) -> Iterator[list[str]]:
    if len(entries) == 1:
        yield list(_single(entries[0]))
    else:
        yield list(_batch(entries, with_details=True))
    yield [*_batch(entries, with_details=False), "Shortened to fit. The records hold the tests and what they left out."]
    shown = len(entries)
    while shown:
        total = wording.count(len(entries), "fix")
        note = f"Shortened to fit: this shows {shown} of {total}. For the rest, run `backport report pr FIX`."
        yield [_overview(entries[:shown]), note]
        shown = shown * 3 // 4


def _single(entry: Entry) -> Iterator[str]:
    """Under the headings that vLLM asks of its pull requests."""
    yield "## Purpose"
    yield one_fix.headline(entry)
    yield from one_fix.warnings(entry)
    yield from one_fix.bug(entry)
    yield from one_fix.origin(entry)
    yield from one_fix.adaptations(entry)
    yield "## Test Plan"
    yield how_to_repeat([entry])
    yield from one_fix.environment(entry)
    yield "## Test Result"
    yield from one_fix.outcome(entry)
    yield from one_fix.limits(entry)
    yield folded("Evidence from the record", paragraphs(one_fix.evidence(entry)).strip())


def _batch(entries: Sequence[Entry], *, with_details: bool) -> Iterator[str]:
    yield _overview(entries)
    yield how_to_repeat(entries)
    for entry in entries:
        warnings = one_fix.warnings(entry)
        if with_details or warnings:
            yield f"### {_title(entry)}"
            yield from warnings
        if with_details:
            parts = (
                one_fix.bug,
                one_fix.origin,
                one_fix.adaptations,
                one_fix.outcome,
                one_fix.environment,
                one_fix.limits,
            )
            blocks = [one_fix.headline(entry), *(block for part in parts for block in part(entry))]
            yield folded("The bug, what was adapted, and what was not tested", paragraphs(blocks).strip())


def _overview(entries: Sequence[Entry]) -> str:
    head = ("Fix", "From", "Carried", "Proof", "Without the fix", "With the fix", "Look out for")
    rows = [_row(entry) for entry in entries]
    used = [column for column in range(len(head)) if any(row[column] for row in rows)]
    return table([head[column] for column in used], [[row[column] for column in used] for row in rows], len(rows))


def _row(entry: Entry) -> tuple[str, ...]:
    record, result = entry.record, entry.record.facts.result
    runs = (result.evidence.red, result.evidence.green)
    flags = [*wording.flags(result), *(["not in the code now"] if one_fix.is_lost(entry) else [])]
    is_written = record.event in ("applied", "upgraded")
    return (
        _title(entry),
        one_fix.source(record.origin),
        "retired" if one_fix.is_retired(entry) else (result.method or "") if is_written else record.event,
        result.evidence.verdict,
        *(wording.tally(run) if run else "" for run in runs),
        ", ".join(f"**{flag}**" for flag in flags),
    )


def _title(entry: Entry) -> str:
    return markdown(clipped(wording.title(entry.record.facts.fix.title, entry.record.origin), _LONGEST_TITLE))
