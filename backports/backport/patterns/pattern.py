"""Reads a pattern: code in the language of a file, with holes."""

from __future__ import annotations

import functools
import textwrap

from backport.errors import InputError
from backport.patterns.model import Pattern, hole_name
from backport.patterns.python import PythonPattern
from backport.patterns.tokens import TokenPattern
from backport.syntax.languages import family_of

MAX_LENGTH = 20_000


@functools.lru_cache(maxsize=512)
def parse_pattern(text: str, path: str) -> Pattern:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the pattern is longer than the limit of {MAX_LENGTH} characters")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError("the pattern is not valid Unicode") from error
    family = family_of(path)
    text = textwrap.dedent(text).strip()
    return PythonPattern(text) if family == "python" else TokenPattern(text, is_c=family == "c")


def hole_names(text: str, pattern: Pattern) -> set[str]:
    """The holes in a pattern or a replacement, with "" for those that have no name."""
    return {hole_name(found["hole"]) for found in pattern.holes_and_comments.finditer(text) if found["hole"]}
