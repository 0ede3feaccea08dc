"""What a tree's tests want installed: its declared requirements, as its adapter adjusts them."""

from __future__ import annotations

import re

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from backport.errors import InputError
from backport.formats.environment import Needs
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.prove.environments.declared import Declared, read_declared

TEST_RUNNER = "pytest"


class Wanted(Struct, frozen=True):
    """`family` is the engine, or else the project. Only trees of one family share an environment."""

    family: str
    device: str
    requirements: tuple[Requirement, ...]
    left_out: tuple[str, ...]
    declared: Declared
    needs: Needs


def wanted_by(tree: Tree, adapter: Adapter, device: str, markers: dict[str, str]) -> Wanted:
    needs = adapter.needs(device)
    declared = read_declared(tree, markers, files=needs.requirements, extras=needs.extras, packages=adapter.packages)
    left_out = {r.name for r in declared.requirements if needs.leaves_out(r.name)}
    kept = [r for r in declared.requirements if r.name not in left_out]
    added = [_added(text, adapter) for text in (TEST_RUNNER, *needs.add)]
    runner, *added = [r for r in added if not r.marker or r.marker.evaluate(markers)]
    family = adapter.lineage[-1] if adapter.lineage else re.sub(r"[^a-z0-9-]", "", declared.name)[:40] or "project"
    return Wanted(family, device, _merged([runner, *kept, *added]), tuple(sorted(left_out)), declared, needs)


def _added(text: str, adapter: Adapter) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        message = f"environment: add: `{text}` is not a requirement"
        raise InputError(message, where=f"adapter {adapter.name}", hint="Write it as in `numpy>=2`.") from None


def _merged(requirements: list[Requirement]) -> tuple[Requirement, ...]:
    """One requirement for each package, in the order of first mention."""
    merged: dict[str, Requirement] = {}
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        whole = merged.setdefault(name, Requirement(name))
        whole.extras |= requirement.extras
        whole.specifier &= requirement.specifier
        whole.url = whole.url or requirement.url
    return tuple(Requirement(f"{r.name}{_extras(r)} @ {r.url}") if r.url else r for r in merged.values())


def _extras(requirement: Requirement) -> str:
    return f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""


def without_version(requirement: Requirement) -> Requirement:
    return Requirement(requirement.name + _extras(requirement))


def spelled(requirement: Requirement) -> str:
    """A requirement as it is stored and shown."""
    return without_credentials(str(requirement))


def without_credentials(text: str) -> str:
    """Text in which no URL has a login or a query."""
    return re.sub(r"(://[^\s?`'\"]*)\?[^\s`'\")]*", r"\1", re.sub(r"://[^/\s]*@", "://", text))
