"""Rewrites upstream's words so that a forge does nothing with them in the fork, in a commit or in a description.

As they stand, they link to the fork's own issues, close issues here or upstream, and switch off the fork's CI.
"""

from __future__ import annotations

import re

from backport.model.references import BARE_NUMBER, NUMBER

_HOLDS_NO_REFERENCE = "|".join(
    (
        r"^[ \t]*(?P<fence>`{3,}(?!.*`)|~{3,})(?s:.*?)(?:\n[ \t]*(?P=fence)|\Z)",
        r"(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*(?:[-*+]|\d+[.)]) ).*\n?)+",  # Indented code, but not a nested list.
        r"(?<!`)(?P<ticks>`+)(?!`).*?(?<!`)(?P=ticks)(?!`)",
        r"\]\([^\s()]*\)",  # A link's target.
        r"\bhttps?://[^\s<>()]+",
        r"^[ \t]*#\d+ +0x[0-9a-f]+ ",  # A debugger's stack frame.
    )
)
_NUMBER_IN_PROSE = re.compile(rf"{_HOLDS_NO_REFERENCE}|(?P<bare>{BARE_NUMBER})", re.MULTILINE)

# The default words of all four forges together. Only GitLab has `implement`, and only Gitea `reopen`.
_KEYWORD = r"(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)"
_ISSUE_PAGE = r"https?://\S{1,500}?/(?:issues|pulls?|merge_requests|work_items)/(?:incident/)?\d"
_ISSUE = rf"[\w./-]*[#!]\d|G[HL]-{NUMBER}|{_ISSUE_PAGE}|\[[^\[\]]*\]\({_ISSUE_PAGE}"
_CLOSING = re.compile(
    rf"(?<![^\W_])(?P<keyword>{_KEYWORD}[*_]*)(?P<gap>[ \t]*:[*_]*\s*|\s+)"
    rf"(?=(?:issues?\s+)?[*_`<\[]{{0,4}}(?:{_ISSUE}))",
    re.IGNORECASE,
)
_CI = r"(?:ci|actions|azp|azurepipelines|circle|cirrus|travis|appveyor)"
_SKIPS_CI = re.compile(rf"\[((?:skip|no)[ _-]{_CI}|{_CI}[ _-]skip)\]|\*\*\*(NO_CI)\*\*\*", re.IGNORECASE)
_SKIPS_CHECKS = re.compile(r"skip-checks(?=:\s*true)", re.IGNORECASE)
# GitLab makes a commit's message the description of its merge request, and runs a line such as `/close` there.
_QUICK_ACTION = re.compile(r"(?<=\n)(?=/[a-z_]+(?:\s|$))", re.IGNORECASE)


def harmless(text: str, project: str | None) -> str:
    """Upstream's text, fit for the fork. `project` is upstream's `owner/name`, if that is known."""
    return disarm(qualify_numbers(text, project))


def qualify_numbers(text: str, project: str | None) -> str:
    """`#12` as `owner/name#12`, or without a project as `no. 12`, which links nowhere. Code and links stay."""

    def qualified(found: re.Match[str]) -> str:
        if not found["bare"]:
            return found[0]
        number = re.sub(r"\D", "", found[0])
        if not project:
            return f"no. {number}"
        space = " " if text[found.start() - 1 : found.start()] in ("/", ".", "-") else ""  # As in `#12/#13`.
        return f"{space}{project}{'!' if found[0].startswith('!') else '#'}{number}"

    return _NUMBER_IN_PROSE.sub(qualified, text)


def disarm(text: str) -> str:
    """Text that closes no issue and skips no CI run. Code is changed too: forges look for these in the raw text."""
    text = _CLOSING.sub(lambda found: f"{found['keyword']}{found['gap']}{_word_after(found['gap'])}", text)
    text = _SKIPS_CI.sub(lambda found: f"({found[1] or found[2]})", text)
    return _QUICK_ACTION.sub(" ", _SKIPS_CHECKS.sub("Upstream-skipped-checks", text))


def _word_after(gap: str) -> str:
    """A keyword acts only on a reference that comes directly after it."""
    return "upstream " if gap[-1].isspace() else " upstream "
