"""Drafts an adapter for a fork from the nearest one that exists."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from backport.errors import InputError
from backport.flows.conform.conventions import Checked
from backport.formats.adapter import AdapterSpec
from backport.model import globs
from backport.model.adapter import Adapter
from backport.model.tree import Tree
from backport.read.adapters import SPEC, Known, adapter_specs, choose_adapter

_HEADER = """\
# Drafted by `backport adapter init`. What it leaves out, it inherits.
# Put rewrite rules under `rules`, and a bridge beside this file to override the
# inherited one of its name. `backport adapter check` tests the conventions.
"""


class Nearest(Struct, frozen=True):
    """The adapter to extend, and where this tree has the package that it calls `upstream_package`."""

    name: str
    reason: str
    root: str
    upstream_package: str
    package: str
    landmark: str

    @property
    def is_renamed(self) -> bool:
        return self.package != self.upstream_package


def find_nearest(tree: Tree, named: str | None = None, folders: Sequence[Path] = ()) -> Nearest:
    """The adapter that recognises the tree, or else the one of whose files most lie in one folder of it."""
    known = adapter_specs(folders)
    chosen = choose_adapter(tree, named, folders)
    names = [name for name in chosen.lineage if name in known] or list(known)
    votes: Counter[tuple[str, str, str]] = Counter()
    landmarks: dict[tuple[str, str, str], str] = {}
    for name in names:
        for package, inner in dict.fromkeys(_landmarks(name, known)):
            for path in (path for path in tree.paths() if path.endswith(f"/{inner}")):
                place = (name, package, path.removesuffix(f"/{inner}"))
                votes[place] += 1
                landmarks.setdefault(place, inner)
    if not votes:
        hint = f"Write {SPEC} by hand: it needs only `format`, `name` and `packages`."
        raise InputError(f"this tree has none of the files that {' or '.join(names)} looks for", hint=hint)
    best = max(votes, key=lambda place: (votes[place], -len(place[2])))
    name, package, folder = best
    reason = chosen.reason if chosen.lineage else f"{folder}/ has {votes[best]} of the files that it looks for"
    root, own = posixpath.split(folder)
    return Nearest(names[0] if chosen.lineage else name, reason, root, package, own, f"{own}/{landmarks[best]}")


def _landmarks(name: str, known: Known) -> Iterator[tuple[str, str]]:
    """The package and the path within it of each file that the adapter's own probes name."""
    spec = known[name][0]
    entries = [*(entry.when for entry in spec.recognise), *(d.when for ds in spec.conventions.values() for d in ds)]
    for path in (path for when in entries for probe in when if not probe.absent for path in probe.files):
        package, _, inner = path.partition("/")
        if inner and not globs.is_glob(path):
            yield package, inner


def draft(name: str, nearest: Nearest, parent: Adapter, checked: Sequence[Checked] = ()) -> str:
    """The text of adapter.yaml. A convention is declared where the inherited value is not what was `checked`."""
    fields: dict[str, Any] = {"format": 1, "name": name, "extends": nearest.name}
    fields["description"] = f"A fork of {nearest.name}."
    if nearest.is_renamed:
        fields["packages"] = [nearest.package]
    if nearest.root != parent.root:
        fields["roots"] = [nearest.root or "."]
    fields["recognise"] = [{"reason": "the fork carries this adapter", "when": [{"files": [nearest.landmark]}]}]
    wrong = [row for row in checked if row.verdict in ("contradicted", "undeclared")]
    if wrong:
        fields["conventions"] = {row.convention: [{"value": row.observed}] for row in wrong}
    if nearest.is_renamed:
        moved = {"upstream": nearest.upstream_package, "fork": nearest.package}
        fields["rules"] = {"paths": [moved], "imports": [dict(moved)]}
    try:
        msgspec.convert(fields, AdapterSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"no adapter can be drafted: {error}", hint="A name has letters, digits, . _ and -.") from None
    seen = "".join(f"# {row.convention} is {row.observed}: {row.message}.\n" for row in checked if row.observed)
    return _HEADER + yaml.safe_dump(fields, sort_keys=False) + (f"\n# Found by running the tree:\n{seen}" * bool(seen))
