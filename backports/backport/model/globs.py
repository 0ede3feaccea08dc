"""Path patterns: `*` and `?` stay within a folder, and `**` crosses folders."""

from __future__ import annotations

import functools
import re

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@functools.cache
def _compile(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"(\*\*/)+", "**/", re.sub(r"\*{3,}", "**", pattern)))
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.DOTALL)


def matches(pattern: str, path: str) -> bool:
    """Whether the pattern fits the whole path."""
    return _compile(pattern).fullmatch(path) is not None


def selects(pattern: str, path: str) -> bool:
    """As a user means it on the command line: a folder selects its content, and `*.py` fits at any depth."""
    pattern = pattern.removeprefix("./").rstrip("/")
    if is_glob(pattern) and "/" not in pattern:
        pattern = f"**/{pattern}"
    return matches(pattern, path) or matches(f"{pattern}/**", path)
