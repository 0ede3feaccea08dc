"""What is to be written, as the flows hand it over."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from backport.model.tree import Files


class CommitRequest(Struct, frozen=True):
    """`author` is `Name <address>`. Without one the commit is the user's own."""

    message: str
    author: str | None = None
    date: str | None = None
    signoff: bool = False


class Step(Struct, frozen=True):
    """One commit's worth of files.

    `expected` is what the plan read, after the earlier steps. A written path that it lacks has to be absent, or to
    have the new content already. `outside` holds files that are no part of the fork, such as records under --records.
    """

    files: Files
    expected: Files
    commit: CommitRequest | None = None
    outside: Mapping[Path, bytes] = {}
