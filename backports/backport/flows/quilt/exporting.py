"""Writes fixes as a quilt series, in the fork's own terms."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from backport.decide.results import apply_exit_code, result_of
from backport.errors import InputError
from backport.flows.quilt.dep3 import format_header
from backport.flows.quilt.series import SERIES, read_series
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.model.tree import Tree
from backport.patch.diffs import format_diff
from backport.result import Result


@dataclass
class Export:
    """`patches` are by file name, in the order to apply them."""

    results: list[Result] = field(default_factory=list)
    patches: dict[str, bytes] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    @property
    def stopped(self) -> bool:
        return bool(apply_exit_code(self.results))

    def add(self, fix: Fix, diff: bytes, method: str | None) -> None:
        if b"\nGIT binary patch\n" in diff:
            raise InputError(
                f"{fix.label} changes a binary file, which quilt cannot", hint="Leave it out with --exclude."
            )
        name = re.sub(r"\.(?:patch|diff)$", "", fix.spec.name) + ".patch"
        if name in self.patches:
            raise InputError(f"two fixes would both be written to {name}", hint="Export one of them elsewhere.")
        self.patches[name] = format_header(fix.spec, is_verbatim=method == "exact" and not fix.spec.edits) + diff
        self.files[fix.label] = name


def plan_export(workspace: Workspace, names: Sequence[str]) -> Export:
    """What the fork carries comes first, as it was applied. Each other fix is planned on top of those before it."""
    export = Export()
    fixes = {fix.label: fix for fix in workspace.fixes(names)}
    for record in workspace.carried.standing:
        fix = fixes.get(record.fix)
        if fix and (assessment := workspace.assess(fix)).decision.is_present:
            changes = workspace.carried.changes_of(record)
            export.add(fix, b"".join(format_diff(change.files) for change in changes), record.result.method)
            export.results.append(result_of(assessment))
            del fixes[record.fix]

    tree: Tree = workspace.tree
    for fix in fixes.values():
        assessment = workspace.assess(fix, tree)
        export.results.append(result_of(assessment, with_diff=False))
        if assessment.can_write:
            export.add(fix, assessment.plan.patch, assessment.decision.method)
            tree = assessment.plan.after
    return export


def write_series(patches: dict[str, bytes], folder: Path, *, overwrite: bool) -> None:
    """A series that is there already keeps its lines, and gains those that it lacks. It is written last."""
    series = folder / SERIES
    listed = {entry.name: entry for entry in read_series(series)} if series.exists() else {}
    for name, data in patches.items():
        path = folder / name
        if name in listed and (listed[name].strip != 1 or listed[name].is_reversed):
            raise InputError(f"lists {name} with options that do not fit its export", where=str(series))
        if not overwrite and path.exists() and path.read_bytes() != data:
            raise InputError("exists with other content", where=str(path), hint="Pass --overwrite to replace it.")
    folder.mkdir(parents=True, exist_ok=True)
    lines = series.read_bytes() if series.exists() else b""
    lines += b"\n" if lines and not lines.endswith(b"\n") else b""
    lines += b"".join(f"{name}\n".encode() for name in patches if name not in listed)
    for name, data in {**patches, SERIES: lines}.items():
        draft = folder / f".{name}.{os.getpid()}"
        try:
            draft.write_bytes(data)
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
