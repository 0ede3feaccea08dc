"""Orders a scan's fixes by how much they matter to this fork, and says why.

How grave a bug is can be told only from upstream's words, so that part is a guess. No status depends on it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from backport.flows.scan.entry import Entry
from backport.model import globs
from backport.model.roles import is_product
from backport.model.values import replace

_ADVISORY = re.compile(r"\b(CVE-\d{4}-\d{4,}|GHSA(-[0-9a-z]{4}){3})\b")
_WORDS_BY_KIND = {
    "security": (
        r"security|vulnerab\w+|ssrf|rce|redos|denial of service|path traversal|code execution"
        r"|(command|code|sql) injection"
    ),
    "crash": (
        r"crash\w*|segfault\w*|segmentation fault|illegal (memory|instruction)|hang(s|ing)?|deadlock\w*|oom"
        r"|out of memory|out[ -]of[ -]bounds?|oob|use[ -]after[ -]free|infinite loop|(?-i:[A-Z]\w+Error)"
    ),
    "wrong results": (
        r"(wrong|incorrect|garbage|garbled)( \w+)? (results?|outputs?|tokens?|values?|logits|logprobs)|gibberish"
        r"|accuracy|correctness|corrupt\w*|nans?|overflow\w*|race( condition)?"
    ),
}
_KINDS = {kind: re.compile(rf"\b({words})\b", re.IGNORECASE) for kind, words in _WORDS_BY_KIND.items()}


class Group(Struct, frozen=True):
    """A fix, with those among the listed fixes that it builds on and that repair it."""

    before: list[Entry]
    fix: Entry
    after: list[Entry]


def ranked(entries: Sequence[Entry], messages: Mapping[str, str], focus: Sequence[str]) -> list[Entry]:
    """The entries in the same order, each with its rank. `messages` are by commit. Among equals the oldest leads."""
    explained = [replace(entry, ranked_for=_reasons(entry, messages[entry.upstream], focus)) for entry in entries]
    places = {entry.upstream: place for place, entry in enumerate(sorted(explained, key=_order), 1)}
    return [replace(entry, rank=places[entry.upstream]) for entry in explained]


def grouped(entries: Sequence[Entry]) -> list[Group]:
    """In rank order. Each entry stands once, with the best-ranked fix that it belongs to."""
    unplaced = {entry.upstream: entry for entry in entries}
    groups = []
    for entry in sorted(entries, key=lambda entry: entry.rank):
        if unplaced.pop(entry.upstream, None):
            repairs = [later.commit for later in entry.follow_ups if later.kind == "repairs"]
            before = [unplaced.pop(commit) for commit in entry.prerequisites if commit in unplaced]
            groups.append(Group(before, entry, [unplaced.pop(commit) for commit in repairs if commit in unplaced]))
    return groups


def _reasons(entry: Entry, message: str, focus: Sequence[str]) -> list[str]:
    """Only the subject is searched for words, as a body also tells of what is not wrong."""
    code = [path for path in entry.files if is_product(path)]
    kinds = {kind for kind, words in _KINDS.items() if code and words.search(entry.title)}
    holds = {
        "security": "security" in kinds or bool(_ADVISORY.search(message)),
        "crash": "crash" in kinds,
        "wrong results": "wrong results" in kinds,
        "in focus": any(globs.selects(pattern, path) for pattern in focus for path in entry.files),
        "the fork changed this code": bool(entry.fork_changed),
        "has a test": bool(code) and entry.has_test,
    }
    return [reason for reason, applies in holds.items() if applies]


def _order(entry: Entry) -> tuple[bool, ...]:
    reasons = set(entry.ranked_for)
    return (
        not entry.is_open,
        "security" not in reasons,
        reasons.isdisjoint(("security", "crash", "wrong results")),
        reasons.isdisjoint(("in focus", "the fork changed this code")),
        "has a test" not in reasons,
    )
