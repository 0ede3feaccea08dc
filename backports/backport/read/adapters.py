"""Finds adapters, and the one that recognises a tree."""

from __future__ import annotations

import functools
import hashlib
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from backport.errors import InputError
from backport.formats.adapter import AdapterSpec, Declaration
from backport.formats.common import Probe
from backport.model.adapter import NO_ADAPTER, Adapter
from backport.model.tree import STATE_FOLDER, Tree
from backport.patterns.model import Undecidable
from backport.patterns.probes import holds
from backport.read.folders import folder_digest, shipped
from backport.system import yamlfile

SPEC = "adapter.yaml"
OWN_ADAPTERS = f"{STATE_FOLDER}/adapters"

Known = dict[str, tuple[AdapterSpec, Path]]
Lineage = list[tuple[AdapterSpec, Path]]


def adapter_specs(folders: Iterable[Path] = ()) -> Known:
    """By name. A folder may hold adapters or be one, and the first that has a name provides it."""
    known: Known = {}
    for root in (*folders, shipped("fork_adapters")):
        for path in [*root.glob(SPEC), *sorted(root.glob(f"*/{SPEC}"))]:
            spec = _shipped_spec(path) if root == shipped("fork_adapters") else checked_spec(path)
            known.setdefault(spec.name, (spec, path.parent.absolute()))
    return known


def checked_spec(path: Path) -> AdapterSpec:
    from backport.patterns.validate import validate

    spec = yamlfile.load(path, AdapterSpec)
    validate(spec, str(path))
    return spec


@functools.cache
def _shipped_spec(path: Path) -> AdapterSpec:
    """A test checks its patterns, so that each command need not."""
    return yamlfile.load(path, AdapterSpec)


def choose_adapter(tree: Tree, name: str | None = None, folders: Iterable[Path] = ()) -> Adapter:
    """The adapter of this name or folder, or else the most derived one that recognises the tree."""
    folders = [*folders, *([tree.folder / OWN_ADAPTERS] if tree.folder else [])]
    if name and (Path(name) / SPEC).is_file():
        folders.insert(0, Path(name))
        name = yamlfile.load(Path(name) / SPEC, AdapterSpec).name
    known = adapter_specs(folders)
    if name == NO_ADAPTER.name:
        return Adapter(name, "you asked for none, so changes are carried as upstream wrote them")
    if name:
        if name not in known:
            hint = f"There are: {', '.join(sorted(known))}. `backport adapter init` drafts a new one."
            raise InputError(f"there is no adapter `{name}`", hint=hint)
        lineage = _lineage(name, known)
        root, _ = _recognise(lineage, tree) or (_root_of_packages(lineage, tree), "")
        return _resolve(lineage, tree, root, "you named it")

    lineages = [_lineage(name, known) for name, (spec, _) in known.items() if spec.recognise]
    fitting = [(lineage, found) for lineage in lineages if (found := _recognise(lineage, tree))]
    extended = {spec.name for lineage, _ in fitting for spec, _ in lineage[1:]}
    fitting = [(lineage, found) for lineage, found in fitting if lineage[0][0].name not in extended]
    if len(fitting) > 1:
        raise Ambiguous([_resolve(lineage, tree, *found) for lineage, found in fitting])
    return _resolve(fitting[0][0], tree, *fitting[0][1]) if fitting else NO_ADAPTER


class Ambiguous(InputError):
    """Several adapters fit, as in a `site-packages` with two engines."""

    def __init__(self, adapters: list[Adapter]) -> None:
        names = " and ".join(f"`{adapter.name}`" for adapter in adapters)
        hint = "Choose one with --adapter, or with `adapter:` in backport.yaml."
        super().__init__(f"the adapters {names} each recognise this tree", hint=hint)
        self.adapters = adapters


def _lineage(name: str, known: Known) -> Lineage:
    lineage = [known[name]]
    while parent := lineage[-1][0].extends:
        where = str(lineage[-1][1] / SPEC)
        if parent not in known:
            hint = f"There are: {', '.join(sorted(known))}."
            raise InputError(f"extends: there is no adapter `{parent}`", where=where, hint=hint)
        if known[parent] in lineage:
            raise InputError(f"extends: `{parent}` comes to extend itself", where=where, hint="Rename one of them.")
        lineage.append(known[parent])
    return lineage


def _inherited(lineage: Lineage, field: str) -> tuple[str, ...]:
    return next((getattr(spec, field) for spec, _ in lineage if getattr(spec, field)), ())


def _roots(lineage: Lineage) -> list[str]:
    return ["" if root in (".", "./") else root.rstrip("/") for root in _inherited(lineage, "roots")] or [""]


def _root_of_packages(lineage: Lineage, tree: Tree) -> str:
    roots, packages = _roots(lineage), _inherited(lineage, "packages")
    starts = {root: tuple(posixpath.join(root, package, "") for package in packages) for root in roots}
    return next((root for root in roots if any(path.startswith(starts[root]) for path in tree.paths())), roots[0])


def _answer(probes: Sequence[Probe], tree: Tree, root: str) -> bool | None:
    try:
        return holds(probes, tree, root)
    except Undecidable:
        return None


def _recognise(lineage: Lineage, tree: Tree) -> tuple[str, str] | None:
    """The root at which each adapter of the lineage recognises the tree, and the first one's reason."""
    for root in _roots(lineage):
        reasons: list[str] = []
        for spec in (spec for spec, _ in reversed(lineage) if spec.recognise):
            evidence = next((entry for entry in spec.recognise if _answer(entry.when, tree, root)), None)
            if evidence is None:
                break
            reasons.append(evidence.reason)
        else:
            return (root, reasons[-1]) if reasons else None
    return None


def _declared(declarations: Sequence[Declaration], tree: Tree, root: str) -> str | None:
    """A declaration that cannot be decided leaves the convention unknown: the next one might be wrong."""
    for declaration in declarations:
        answer = _answer(declaration.when, tree, root)
        if answer is not False:
            return declaration.value if answer else None
    return None


def _resolve(lineage: Lineage, tree: Tree, root: str, reason: str) -> Adapter:
    declarations = {name: entries for spec, _ in reversed(lineage) for name, entries in spec.conventions.items()}
    values = {name: _declared(entries, tree, root) for name, entries in declarations.items()}
    digests = "".join(f"{folder_digest(folder)}  {spec.name}\n" for spec, folder in lineage)
    return Adapter(
        name=lineage[0][0].name,
        reason=reason,
        digest=hashlib.sha256(digests.encode()).hexdigest(),
        lineage=tuple(spec.name for spec, _ in lineage),
        folders=tuple(folder for _, folder in lineage),
        packages=_inherited(lineage, "packages"),
        root=root,
        upstream_root=_roots([entry for entry in lineage if entry[0].roots][-1:])[0],
        conventions={name: value for name, value in values.items() if value is not None},
        rules=functools.reduce(lambda base, own: own.over(base), (spec.rules for spec, _ in reversed(lineage))),
        formatter=_inherited(lineage, "formatter"),
        environments=tuple(spec.environment for spec, _ in lineage),
    )
