"""What a merge returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec import Struct

from backport.model.change import Change
from backport.model.tree import File
from backport.result import HunkResult


class Conflict(Struct, frozen=True):
    """A place that cannot be settled without judgement.

    `base`, `upstream` and `fork` are the region's whole lines on each side. `base_lines` is its span in the old
    image of `upstream_path` (from 1, both ends included), which is what blame needs. `line_merge` is the diff that
    git would have made, where the lines merge cleanly.
    """

    path: str
    message: str
    kind: str = "conflict"
    definition: str | None = None
    base: bytes = b""
    upstream: bytes = b""
    fork: bytes = b""
    upstream_path: str | None = None
    base_lines: tuple[int, int] | None = None
    line_merge: str | None = None


Regions = tuple[bytes | Conflict, ...]
"""A conflicted file from top to bottom: settled text, and the conflicts between."""


@dataclass
class Merged:
    """A change carried into a tree. With no conflict and no files, the tree has the change already.

    `files` holds the settled files that differ from the tree, and `regions` those with conflicts in their text.
    `conflicts` lists every conflict, also those without a region, such as a missing file.
    `had_code` says that the tree was seen to have code that the change writes or removes, not just its comments.
    """

    files: dict[str, File | None] = field(default_factory=dict)
    regions: dict[str, Regions] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    hunks: list[HunkResult] = field(default_factory=list)
    had_code: bool = False


class SeenInFork(Struct, frozen=True):
    """What a merge saw of the change in the fork. Code is all but comments, docstrings and layout.

    `lacked_code`: some of the change's code had to be carried. `had_code`: some was there already. `had_any`: some part
    was there already, if only a comment.
    """

    lacked_code: bool
    had_code: bool
    had_any: bool


class TextMerge(Struct, frozen=True):
    """One file's text. `hunks` lists what was carried, and with a note what was not."""

    regions: Regions
    hunks: tuple[HunkResult, ...] = ()
    seen: SeenInFork | None = None

    @property
    def conflicts(self) -> list[Conflict]:
        return [region for region in self.regions if isinstance(region, Conflict)]

    @property
    def data(self) -> bytes | None:
        """The merged text, or None if there is a conflict."""
        settled = [region for region in self.regions if isinstance(region, bytes)]
        return b"".join(settled) if len(settled) == len(self.regions) else None


@dataclass
class Carried(Merged):
    """A whole fix carried into a tree.

    `has_fix` takes evidence that it was there already. `found_code` says that some of the code that the fix is about
    was found, which outweighs any claim that the tree never had it. `changes` are a fix's diffs, as adapted.
    """

    has_fix: bool = False
    found_code: bool = False
    changes: list[Change] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
