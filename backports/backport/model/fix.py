"""A fix, ready to plan: from a patch set, a patch file or an upstream commit."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from msgspec import Struct

from backport.formats.patchset import PatchSet, PortSpec
from backport.model.change import Change


class Port(Struct, frozen=True):
    """A stored resolution: `change` leads from the fork's side of each conflict to what its maintainer chose."""

    name: str
    spec: PortSpec
    change: Change


class Fix(Struct, frozen=True):
    """A patch file or a commit gets a `spec` made up in memory, so the stages treat all three alike.

    `changes` apply in order and are empty for structural edits. `digest` is the SHA-256 of all but the ports.
    A fix that was rebuilt from a record is `in_fork_terms`, and no adapter rewrites it.
    """

    label: str
    source: Literal["patch-set", "patch-file", "commit"]
    spec: PatchSet
    digest: str
    changes: tuple[Change, ...] = ()
    folder: Path | None = None
    ports: tuple[Port, ...] = ()
    in_fork_terms: bool = False
