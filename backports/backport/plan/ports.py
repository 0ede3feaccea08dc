"""Reuses a maintainer's resolution where the same conflict returns."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence

from backport.model.fix import Port
from backport.model.outcome import Conflict, Merged, Regions
from backport.model.paths import check_path
from backport.model.tree import REGULAR, File, Files, Overlay, Tree
from backport.model.values import replace
from backport.result import HunkResult


def conflict_digests(conflicts: Sequence[Conflict]) -> dict[str, tuple[str, ...]]:
    """By path. A conflict is the same wherever its three sides are; one without text is tied to its file."""
    digests: dict[str, tuple[str, ...]] = {}
    for conflict in conflicts:
        sides = (conflict.base, conflict.upstream, conflict.fork)
        parts = (
            sides if conflict.fork or conflict.upstream else (*sides, ascii((conflict.kind, conflict.path)).encode())
        )
        digest = hashlib.sha256(b"".join(b"%d\n%b" % (len(part), part) for part in parts)).hexdigest()
        digests[conflict.path] = (*digests.get(conflict.path, ()), digest)
    return digests


def fork_side(tree: Tree, files: Files, regions: Mapping[str, Regions]) -> dict[str, File | None]:
    """The settled files, and the conflicted ones with the fork's text in each conflict."""
    sided = dict(files)
    for path, parts in regions.items():
        file = tree.read(path)
        data = b"".join(part if isinstance(part, bytes) else part.fork for part in parts)
        sided[path] = File(data, file.mode if file else REGULAR)
    return sided


def use_ports(ports: Sequence[Port], merged: Merged, tree: Tree) -> None:
    for port in ports:
        if merged.conflicts:
            _use(port, merged, tree)


def _use(port: Port, merged: Merged, tree: Tree) -> None:
    from backport.merge.files import merge_change

    here = {digests: path for path, digests in conflict_digests(merged.conflicts).items()}
    places = {path: here[digests] for path, digests in port.spec.conflicts.items() if digests in here}
    whole = len(places) == len(port.spec.conflicts)
    # Edits to files that had no conflict belong to the resolution as a whole, so then it is all or nothing.
    if not places or (not whole and any(file.path not in port.spec.conflicts for file in port.change.files)):
        return

    def place(path: str | None) -> str | None:
        if path is not None:
            check_path(path)
        return path and places.get(path, path)

    used = (file for file in port.change.files if whole or file.path in places)
    files = tuple(replace(file, old_path=place(file.old_path), new_path=place(file.new_path)) for file in used)
    settled = set(places.values())
    sided = fork_side(tree, merged.files, {path: merged.regions[path] for path in settled & merged.regions.keys()})
    ported = merge_change(replace(port.change, files=files), Overlay(tree, sided))
    if ported.conflicts or any(hunk.method != "exact" for hunk in ported.hunks):
        return
    if ported.files.keys() & (merged.regions.keys() - settled):
        return
    merged.files = {path: file for path, file in (sided | ported.files).items() if file != tree.read(path)}
    merged.regions = {path: parts for path, parts in merged.regions.items() if path not in settled}
    merged.hunks += [
        HunkResult(path=conflict.path, method="adapted", rule=f"port {port.name}", definition=conflict.definition)
        for conflict in merged.conflicts
        if conflict.path in settled
    ]
    merged.conflicts = [conflict for conflict in merged.conflicts if conflict.path not in settled]
    if not merged.files and not merged.conflicts:
        message = f"the port `{port.name}` leaves the fork as it is, which does not show that it has the fix"
        merged.conflicts.append(Conflict("", message, kind="nothing-to-carry"))
