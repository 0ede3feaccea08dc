"""The issue in which the bot lists a base branch's fixes: what it holds, and how it is found and saved."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from backport.flows.pr.marker import Key
from backport.forge.protocol import Forge, Issue
from backport.forge.transport import ForgeFault
from backport.system.cache import digest_of

Section = Literal["open", "waiting", "stopped", "declined"]
_ISSUES_ARE_OFF = (403, 404, 410)  # As GitLab, Gitea and GitHub say it.


class Row(Struct, frozen=True, kw_only=True):
    """`number` is the pull request that the row is about. `can_be_asked_for` gives the row a box to tick."""

    fix: Key
    title: str
    section: Section
    note: str = ""
    number: int | None = None
    ranked_for: tuple[str, ...] = ()
    can_be_asked_for: bool = True


class Attempt(Struct, frozen=True, array_like=True):
    """A fix that was tested and not opened. It is tried again once `inputs`, a digest, is another."""

    inputs: str
    section: Section
    note: str


class Dashboard(Struct, frozen=True, kw_only=True):
    """`rows` are in rank order. `upstream` is its page, and `retirable` has titles by the fix's label."""

    base: str
    upstream: str | None
    upstream_tip: str
    rows: list[Row]
    retirable: dict[str, str]
    attempts: dict[Key, Attempt]
    warnings: list[str]


def dashboard_marker(base: str) -> str:
    """A branch's name could end the comment, so its digest stands there."""
    return f"<!-- backport-dashboard {digest_of(base)[:12]} -->"


def find_dashboards(forge: Forge, base: str) -> list[Issue] | None:
    """Oldest first, or None if the repository has no issues. Anyone can copy the marker, so the author counts too."""
    try:
        issues = forge.open_issues()
    except ForgeFault as fault:
        if fault.status in _ISSUES_ARE_OFF:
            return None
        raise
    marked = (issue for issue in issues if dashboard_marker(base) in issue.body)
    return sorted(filter(forge.is_by_maintainer, marked), key=lambda issue: issue.number)


def save_dashboard(forge: Forge, base: str, found: list[Issue], title: str, body: str) -> Issue | None:
    """Where two runs have each opened one, the older stays. None if the repository takes no issues."""
    if not found:
        try:
            opened = forge.open_issue(title, body)
        except ForgeFault as fault:
            if fault.status in _ISSUES_ARE_OFF:
                return None
            raise
        found = find_dashboards(forge, base) or [opened]
    kept, *others = found
    if kept.body.strip() != body.strip():
        forge.update_issue(kept, body)
    for other in others:
        forge.close_issue(other)
    return kept
