"""What planning takes and gives."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from msgspec import structs

from backport.model.adapter import Adapter
from backport.model.change import Change
from backport.model.fix import Fix
from backport.model.outcome import Conflict, Regions
from backport.model.tree import Files, Overlay, Tree
from backport.result import Result


@dataclass(frozen=True)
class PlanOptions:
    """`versions` are the other versions of the same patch set. A `wheel` has no tests or docs to patch."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    force: bool = False
    versions: tuple[Fix, ...] = ()
    wheel: bool = False


@dataclass(frozen=True)
class Plan:
    """`files` are the settled files, also beside conflicts. `changes` are upstream's, as adapted for this tree.

    The result's problems start with one for each of `conflicts`, in order.
    """

    fix: Fix
    tree: Tree
    adapter: Adapter
    result: Result
    files: Files = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    regions: dict[str, Regions] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()

    @property
    def after(self) -> Tree:
        return Overlay(self.tree, self.files)

    def saying(self, **fields: object) -> Plan:
        """The same plan with these fields of its result replaced."""
        return replace(self, result=structs.replace(self.result, **fields))

    @property
    def can_write(self) -> bool:
        return self.result.status in ("applies", "outdated")
