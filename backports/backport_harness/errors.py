"""What can go wrong while a fork's code runs."""

from __future__ import annotations


class HarnessFault(Exception):
    """The harness could not run the fork's code. It says nothing about the fork, so it is never red."""


class LoadError(HarnessFault, ImportError):
    """A definition could not be loaded. It is an ImportError, so that a fork's own fallbacks still work."""


class Absent(HarnessFault):
    """The tree has no such module or definition."""


class OutOfBounds(AssertionError):
    """A kernel read or wrote outside one of its tensors."""
