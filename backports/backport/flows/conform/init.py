"""Drafts an adapter, tries it on the fork, and writes it."""

from __future__ import annotations

import tempfile
from pathlib import Path

from msgspec import Struct

from backport.errors import EnvironmentFault, InputError
from backport.flows.conform.conventions import Checked, check_conventions
from backport.flows.conform.draft import draft, find_nearest
from backport.model.tree import Tree
from backport.prove.devices import require_device
from backport.prove.options import ProveOptions
from backport.read.adapters import SPEC, adapter_specs, choose_adapter


class Drafted(Struct, kw_only=True):
    """`conventions` compares the inherited values with the tree's behaviour. `notes` say what is left to do."""

    adapter: str
    extends: str
    reason: str
    path: str
    text: str
    conventions: list[Checked]
    notes: list[str]


def init_adapter(
    name: str, tree: Tree, folder: Path, options: ProveOptions, *, extends: str | None = None, write: bool = True
) -> Drafted:
    """The draft goes to `folder`, and never over a file."""
    if name in adapter_specs() or name == "none":
        raise InputError(f"the name `{name}` is taken by a shipped adapter", hint="Give the fork's own name.")
    if (folder / SPEC).exists():
        raise InputError("exists already", where=str(folder / SPEC), hint="Edit it, or choose another name.")
    require_device(options)
    nearest = find_nearest(tree, extends)
    parent = choose_adapter(tree, nearest.name)
    notes: list[str] = []
    checked: list[Checked] = []
    with tempfile.TemporaryDirectory(prefix="backport-") as scratch:
        trial = Path(scratch, SPEC)
        trial.write_text(draft(name, nearest, parent), encoding="utf-8")
        options.progress(f"running the tree's code through the bridges of {nearest.name}")
        try:
            checked = check_conventions(choose_adapter(tree, scratch), tree, options)
        except EnvironmentFault as fault:
            notes.append(f"The conventions are inherited untested: {fault}")
        if not _is_recognised(name, tree, Path(scratch)):
            notes.append(f"{nearest.name} does not recognise this tree, so put `adapter: {name}` in backport.yaml.")
    notes += [f"{row.convention} is untested: {row.message}" for row in checked if row.verdict == "could-not-run"]
    if nearest.is_renamed:
        notes.append(f"Structural edits name files in {nearest.upstream_package}/, and need a port for this fork.")
    text = draft(name, nearest, parent, checked)
    if write:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / SPEC).open("x", encoding="utf-8") as stream:
            stream.write(text)
    path, reason = str(folder / SPEC), nearest.reason
    return Drafted(
        adapter=name, extends=nearest.name, reason=reason, path=path, text=text, conventions=checked, notes=notes
    )


def _is_recognised(name: str, tree: Tree, folder: Path) -> bool:
    try:
        return choose_adapter(tree, None, [folder]).name == name
    except InputError:
        return False
