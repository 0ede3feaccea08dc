"""What planning takes and gives."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct, field

from backport.model.adapter import Adapter
from backport.model.change import Change
from backport.model.evidence import MergeEvidence
from backport.model.fix import Fix
from backport.model.outcome import Conflict, Regions
from backport.model.tree import Files, Overlay, Tree


class PlanOptions(Struct, frozen=True):
    """`versions` are the other versions of the same patch set. A `wheel` has no tests or docs to patch."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    versions: tuple[Fix, ...] = ()
    wheel: bool = False


class Plan(Struct, frozen=True, dict=True):
    """`files` are the settled files, also beside conflicts. `changes` are upstream's, as adapted for this tree.

    `found.conflicts` has a problem for each of `conflicts`, in the same order.
    """

    fix: Fix
    tree: Tree
    adapter: Adapter
    found: MergeEvidence = field(default_factory=MergeEvidence)
    files: Files = {}
    conflicts: list[Conflict] = []
    regions: dict[str, Regions] = {}
    changes: tuple[Change, ...] = ()

    @property
    def after(self) -> Tree:
        return Overlay(self.tree, self.files)

    @cached_property
    def patch(self) -> bytes:
        """The diff of what would be written."""
        from backport.patch.diffs import changes_between, format_diff

        return format_diff(changes_between(self.tree, self.files))
