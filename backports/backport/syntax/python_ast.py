"""Python's own parser, for a fork's code. Its warnings, such as of a bad escape, are not ours to print."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
"""What the parser raises for code that is invalid, has a null byte, or is nested too deeply."""


@contextmanager
def without_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def parse_quietly(code: str | bytes) -> ast.Module:
    """Raises one of `PARSE_ERRORS`."""
    with without_warnings():
        return ast.parse(code)
