"""The commit that goes with a record: its message, author and trailers."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from backport.formats.patchset import Commit
from backport.formats.record import Event
from backport.model.fix import Fix
from backport.model.harmless import disarm
from backport.model.steps import CommitRequest
from backport.provenance.origin import commits_of, credit, link, reference, upstream_text
from backport.provenance.store import Record
from backport.result import Result

RECORD_TRAILER = "Backport-Record"
_TRAILER = re.compile(r"[A-Za-z][A-Za-z0-9-]*:[ \t]+\S|\(cherry picked from commit [0-9a-f]+\)")
# An upstream that uses this tool has trailers that name its own records, which this fork does not have.
_OUR_TRAILER = re.compile(r"^[ \t]*Backport-(Origin|Patch-Set|Proof|Review|Resolver|Forced|Record):.*\n?", re.MULTILINE)
# Git stops looking for trailers at such a line.
_DIVIDER = re.compile(r"^(?=---(\s|$)|# -+ >8 -+$)", re.MULTILINE)
_IDENTITY = re.compile(r"[^<>\n]+ <[^<>\n]*>")


def commit_request(event: Event, fix: Fix, result: Result, record: Record, *, signoff: bool = False) -> CommitRequest:
    """A recorded diff is its author's text and stays their commit. Anything else is the maintainer's."""
    described, origin = record.facts.fix, record.origin
    author = date = None
    trailers: list[str] = []
    if event == "reverted":
        text = f'Revert "{_line(described.title)}"\n\nThis takes {described.label} out again.'
    elif event == "verified":
        text = f"Record evidence for {described.label}"
    elif fix.spec.edits:
        text = f"{_line(described.title)}\n\n{_wrap(fix.spec.description)}"
        trailers = [f"Adapted-from: {_line(credit(origin))}"] if credit(origin) else []
    else:
        commits = commits_of(fix)
        text, trailers = _upstream_message(fix, commits)
        if origin.author and _IDENTITY.fullmatch(origin.author):
            author, date = origin.author, commits[0].date if commits else None
        credited = {line.lower() for line in trailers}
        others = [*([origin.author] if origin.author and not author else []), *origin.co_authors]
        lines = (f"Co-authored-by: {_line(name)}" for name in others)
        trailers += [line for line in lines if line.lower() not in credited]
        trailers += [f"(cherry picked from commit {commit})" for commit in origin.commits]
    if event == "upgraded" and result.upgrades:
        text = f"{text.rstrip()}\n\nThis upgrades {result.upgrades} to {described.label}."

    body, *trailers = (upstream_text(part.replace("\0", ""), origin) for part in (text.strip(), *trailers))
    ours = (disarm(line.replace("\0", "")) for line in _our_trailers(record))  # They quote names of files and commands.
    message = "\n".join([_DIVIDER.sub(" ", body), "", *trailers, *ours, ""])
    return CommitRequest(message, author=author, date=date, signoff=signoff)


def records_commit(text: str, records: Sequence[Record], *, signoff: bool) -> CommitRequest:
    """A commit that holds records and no code."""
    trailers = [f"{RECORD_TRAILER}: {record.name}" for record in records]
    return CommitRequest("\n".join([disarm(text.replace("\0", "")), "", *trailers, ""]), signoff=signoff)


def _upstream_message(fix: Fix, commits: list[Commit]) -> tuple[str, list[str]]:
    """The text and the trailers of one commit. Several are listed under the fix's title, as in a squash."""
    parts = [_split(commit.message) for commit in commits if commit.message.strip()]
    trailers = list(dict.fromkeys(line for _, lines in parts for line in lines))
    if len(parts) == 1:
        return parts[0][0], trailers
    paragraphs = [f"* {text}" for text, _ in parts] or [fix.spec.description]
    return "\n\n".join([_line(fix.spec.title), *paragraphs]), trailers


def _split(message: str) -> tuple[str, list[str]]:
    message = _OUR_TRAILER.sub("", message.replace("\r\n", "\n")).strip()
    text, _, last = message.rpartition("\n\n")
    lines = re.split(r"\n(?![ \t])", last)
    return (text.rstrip(), lines) if text and all(_TRAILER.match(line) for line in lines) else (message, [])


def _our_trailers(record: Record) -> list[str]:
    fix, result = record.facts.fix, record.facts.result
    is_carried = record.event in ("applied", "upgraded")
    values = {
        "Backport-Origin": link(record.origin) or reference(record.origin),
        "Backport-Patch-Set": f"{fix.label} sha256:{fix.digest}",
        "Backport-Proof": result.proof if is_carried else None,
        "Backport-Review": "needed, as a conflict was resolved without proof" if result.needs_review else None,
        "Backport-Resolver": result.resolver,
        "Backport-Forced": "despite the static checks" if result.forced else None,
        RECORD_TRAILER: record.name,
    }
    return [f"{key}: {_line(value)}" for key, value in values.items() if value]


def _line(text: str) -> str:
    return " ".join(text.split())


def _wrap(text: str) -> str:
    """Only paragraphs that were folded into one line: the others are laid out as their author wanted."""
    paragraphs = text.strip().split("\n\n")
    fill = textwrap.TextWrapper(72, break_long_words=False, break_on_hyphens=False).fill
    return "\n\n".join(paragraph if "\n" in paragraph else fill(paragraph) for paragraph in paragraphs)
