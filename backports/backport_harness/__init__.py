"""Runs a fork's own code, unbuilt and unmodified, inside the fork's interpreter.

Importing this package loads neither torch nor Triton: the device has to be chosen first.
"""

from backport_harness.errors import Absent, HarnessFault, LoadError, OutOfBounds
from backport_harness.fork import Fork, open_fork
from backport_harness.settings import Settings

__all__ = ["Absent", "Fork", "HarnessFault", "LoadError", "OutOfBounds", "Settings", "open_fork"]
