"""The text of the bot's dashboard, and what the next run reads back from it: ticked boxes and earlier attempts."""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Collection, Iterator

import msgspec

from backport.flows.pr.dashboard import Attempt, Dashboard, Row, Section, dashboard_marker
from backport.flows.pr.marker import Key
from backport.render.escape import markdown, markdown_code
from backport.render.markdown import bullets, clipped, linked, paragraphs

_SECTIONS: dict[Section, tuple[str, str]] = {
    "open": ("Open", "Tick a box to have that pull request made anew."),
    "waiting": ("Waiting", "These apply. Tick a box to get the pull request in the next run, proven or not."),
    "stopped": ("Stopped", "Tick a box to try again, with prerequisites. A conflict then opens as a draft."),
    "declined": ("Declined", "Tick a box to get a new pull request."),
}
_MOST_ROWS = (20, 10, 3, 0)
_LONGEST_TITLE, LONGEST_NOTE = 120, 160
_LONGEST_MEMORY = 24_000
_TICKED = re.compile(r"^\s*[-*+] \[[xX]\] .*<!-- fix (\S+) -->\s*$", re.MULTILINE)
_MEMORY = re.compile(r"<!-- attempts ([A-Za-z0-9+/=]+) -->")
_OWN_NUMBER = re.compile(r"\s*\([#!]\d+\)$")


def dashboard_title(base: str, default_branch: str) -> str:
    return "Backport dashboard" + ("" if base == default_branch else f" for {base}")


def dashboard_text(dashboard: Dashboard, ticked: Collection[Key], number_sign: str, longest: int) -> str:
    """`ticked` are the boxes that no run has answered yet."""
    for most in _MOST_ROWS:
        text = paragraphs(_blocks(dashboard, ticked, number_sign, most))
        if len(text.encode()) <= longest:
            break
    return text


def read_ticks(body: str) -> list[Key]:
    return _TICKED.findall(body)


def read_attempts(body: str) -> dict[Key, Attempt]:
    """If an edit has damaged them, those fixes are only tested once more."""
    found = _MEMORY.search(body)
    try:
        packed = zlib.decompress(base64.b64decode(found[1])) if found else b"{}"
        return msgspec.json.decode(packed, type=dict[Key, Attempt])
    except (ValueError, zlib.error, msgspec.DecodeError):
        return {}


def _blocks(dashboard: Dashboard, ticked: Collection[Key], sign: str, most: int) -> Iterator[str]:
    tip = linked(markdown_code(dashboard.upstream_tip[:12]), _commit_page(dashboard, dashboard.upstream_tip))
    yield (
        f"Upstream's fixes up to {tip} that {markdown_code(dashboard.base)} lacks, the most pressing first. "
        "`backport bot` rewrites this issue in each run."
    )
    yield from (f"> [!WARNING]\n> {markdown(clipped(text, 300))}" for text in dashboard.warnings[:5])
    if not dashboard.rows:
        yield "There is none."
    for section, (title, advice) in _SECTIONS.items():
        rows = [row for row in dashboard.rows if row.section == section]
        shown = [row for place, row in enumerate(rows) if place < most or row.fix in ticked]
        if rows:
            yield f"## {title} ({len(rows):,})"
            yield advice if any(row.can_be_asked_for for row in shown) else ""
            yield "\n".join(_line(dashboard, row, row.fix in ticked, sign) for row in shown)
            yield f"`backport scan` lists the other {len(rows) - len(shown):,}." if len(rows) > len(shown) else ""
    if dashboard.retirable:
        yield f"## Retirable ({len(dashboard.retirable):,})"
        yield "Upstream's own code has brought these carried fixes in. `backport retire` ends them."
        labelled = list(dashboard.retirable.items())[:most]
        yield bullets(*(f"{_title(title)} ({markdown_code(clipped(label, 100))})" for label, title in labelled))
    yield dashboard_marker(dashboard.base)
    yield _memory(dashboard.attempts)


def _line(dashboard: Dashboard, row: Row, is_ticked: bool, sign: str) -> str:
    """It links to upstream's commit, as a link to upstream's pull request would leave a note on that page."""
    box = f"[{'x' if is_ticked else ' '}] " if row.can_be_asked_for else ""
    number = f"{sign}{row.number} " if row.number else ""
    commit = linked(markdown_code(row.fix), _commit_page(dashboard, row.fix))
    reasons = f" *({markdown(', '.join(row.ranked_for))})*" if row.ranked_for else ""
    note = f": {markdown(clipped(row.note, LONGEST_NOTE))}" if row.note else ""
    return f"- {box}{number}**{_title(row.title)}** {commit}{reasons}{note} <!-- fix {row.fix} -->"


def _title(title: str) -> str:
    return markdown(clipped(_OWN_NUMBER.sub("", title), _LONGEST_TITLE)) or "Untitled"


def _commit_page(dashboard: Dashboard, commit: str) -> str | None:
    is_commit = re.fullmatch("[0-9a-f]{7,64}", commit)
    return f"{dashboard.upstream}/commit/{commit}" if dashboard.upstream and is_commit else None


def _memory(attempts: dict[Key, Attempt]) -> str:
    """Where they do not all fit, the attempts at the least pressing fixes are forgotten."""
    kept = list(attempts.items())
    while len(packed := base64.b64encode(zlib.compress(msgspec.json.encode(dict(kept))))) > _LONGEST_MEMORY:
        kept = kept[: len(kept) * 9 // 10]
    return f"<!-- attempts {packed.decode()} -->" if kept else ""
