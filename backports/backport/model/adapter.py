"""An adapter as it applies to one tree."""

from __future__ import annotations

import posixpath
from pathlib import Path

from msgspec import Struct, field

from backport.formats.environment import EnvironmentSpec, Needs
from backport.formats.rules import Rules


class Adapter(Struct, frozen=True):
    """Inheritance is resolved, and so are the root and the conventions of this tree.

    `lineage`, `folders` and `environments` start with the adapter itself and go on with those that it extends. `root`
    is where the packages lie in this tree, and `upstream_root` where they lie in upstream's repository; "" is the top.
    """

    name: str
    reason: str
    digest: str = ""
    lineage: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()
    packages: tuple[str, ...] = ()
    root: str = ""
    upstream_root: str = ""
    conventions: dict[str, str] = {}
    rules: Rules = field(default_factory=Rules)
    formatter: tuple[str, ...] = ()
    environments: tuple[EnvironmentSpec, ...] = ()

    def locate(self, path: str) -> str:
        """A path that is relative to the packages' root, as a path in the tree."""
        return posixpath.join(self.root, path)

    def needs(self, device: str) -> Needs:
        """What the fork's tests need on this device."""
        needs = Needs()
        for spec in reversed(self.environments):
            needs = spec.on(device).over(needs)
        return needs


NO_ADAPTER = Adapter("none", "no adapter recognises this tree, so changes are carried as upstream wrote them")
