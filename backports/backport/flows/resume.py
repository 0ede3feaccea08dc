"""Finishes or undoes an apply that stopped at conflict markers."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from backport.errors import InputError
from backport.flows import pending as waiting
from backport.flows.apply import Run, check_device, turn
from backport.flows.landing import Landing
from backport.flows.options import ApplyOptions
from backport.flows.pending import Pending
from backport.flows.planning import described
from backport.flows.resolve.resolver import resolved
from backport.flows.stages import unstage
from backport.flows.workspace import Workspace
from backport.formats.patchset import PortSpec
from backport.merge.markers import has_markers
from backport.model.fix import Fix
from backport.model.paths import check_path
from backport.model.steps import Step
from backport.model.tree import File, Files, Overlay
from backport.plan import Plan, PlanOptions
from backport.plan.ports import conflict_digests
from backport.prove.options import ProveOptions
from backport.read.patchsets import PORTS
from backport.read.trees import GitTree
from backport.result import Result
from backport.system import yamlfile
from backport.write.journal import recover
from backport.write.lock import locked
from backport.write.transaction import write


@dataclass(frozen=True)
class Resumption:
    """What `continue` adds to the options of the first command. `also` are further files that the resolution edits."""

    also: Sequence[str] = ()
    port: str | None = None
    force: bool = False
    no_verify: bool = False


def resume(workspace: Workspace, wanted: Resumption, progress: Callable[[str], None]) -> list[Result]:
    with turn(workspace, ApplyOptions(), ProveOptions(progress=progress)):
        pending = waiting.load(workspace)
        if pending is None:
            raise InputError("no apply waits to be continued", hint="`backport apply --markers` leaves one.")
        for path in (*pending.before, *wanted.also):
            check_path(path)
        run = _run_as_before(workspace, pending, wanted, progress)
        workspace, fix = run.workspace, pending.fix.load()
        if wanted.port:
            _check_port_name(fix, wanted.port)

        before = pending.before | _committed(workspace, [path for path in wanted.also if path not in pending.before])
        now = {path: workspace.tree.read(path) for path in before}
        tree = Overlay(workspace.tree, before)
        workspace.recognise(tree)
        start = Plan(fix, tree, workspace.adapter_for(fix), pending.result)
        start = replace(start, conflicts=pending.conflicts, changes=fix.changes)
        plan = described(resolved(start, now, "by hand", workspace.options.force))
        plan = run.tested(plan) if plan.can_write else plan
        if not plan.can_write:
            return [plan.saying(reason="Your edits stay. Run `backport continue` again, or `backport abort`.").result]

        if workspace.target.git and run.options.commit:
            unstage(workspace.target, before, only_unmerged=True)
        landing = Landing(workspace, run.options)
        port = _port(fix, wanted.port, pending, Overlay(tree, pending.sided), now) if wanted.port else {}
        landing.add_applied(plan, on_disk=now, extra=port)
        results = landing.write()
        waiting.clear(workspace.target)
        return results + (run.apply([saved.load() for saved in pending.rest]) if pending.rest else [])


def _run_as_before(workspace: Workspace, pending: Pending, wanted: Resumption, progress: Callable[[str], None]) -> Run:
    saved = pending.settings
    workspace = Workspace(
        workspace.target,
        saved.adapter,
        [Path(folder) for folder in saved.patches],
        Path(saved.records) if saved.records else None,
        saved.source,
        options=PlanOptions(saved.include, saved.exclude, saved.force or wanted.force),
    )
    options = structs.replace(saved.options, verify=saved.options.verify and not wanted.no_verify)
    proving = ProveOptions(saved.python, saved.device, saved.sanitize, saved.timeout, progress)
    check_device(proving)
    return Run(workspace, options, proving)


def _committed(workspace: Workspace, paths: Sequence[str]) -> dict[str, File | None]:
    target = workspace.target
    if not paths:
        return {}
    if target.git is None or target.head is None:
        hint = "Keep the resolution within the files that the fix changes."
        raise InputError("--also needs a git checkout, which has the file as it was", hint=hint)
    head = GitTree(target.git, target.head, target.prefix)
    return {path: head.read(path) for path in paths}


def _check_port_name(fix: Fix, name: str) -> None:
    from backport.flows.record import check_name

    check_name(name)
    if fix.folder is None:
        hint = "Continue without --save-port. To keep ports, `backport record` a fix before you apply it."
        raise InputError(f"{fix.label} is not a patch set, so it has no place for a port", hint=hint)
    if any(port.name == name for port in fix.ports):
        raise InputError(f"{fix.label} has a port `{name}` already", hint="Choose another name, or delete that one.")


def _port(fix: Fix, name: str, pending: Pending, sided: Overlay, now: Files) -> dict[Path, bytes]:
    from backport.patch.diffs import changes_between, format_diff

    assert fix.folder
    conflicts = conflict_digests(pending.conflicts)
    edited = {path: file for path, file in now.items() if file != sided.read(path)}
    files = {fix.folder / PORTS / f"{name}.yaml": yamlfile.dump(PortSpec(format=1, conflicts=conflicts)).encode()}
    return files | {fix.folder / PORTS / f"{name}.patch": format_diff(changes_between(sided, edited))}


@dataclass
class Aborted:
    """`kept` is a folder with the user's version of each restored file that they had edited."""

    fix: str | None = None
    restored: list[str] = field(default_factory=list)
    kept: str | None = None


def abort(workspace: Workspace, progress: Callable[[str], None]) -> Aborted:
    target = workspace.target
    with locked(target, progress):
        aborted = Aborted(restored=recover(target))
        pending = waiting.load(workspace)
        if pending is None:
            return aborted
        for path in pending.written:
            check_path(path)
        now = {path: target.tree.read(path) for path in pending.written}
        undone = {path: _without_ours(pending, path, file) for path, file in now.items()}
        files = {path: file for path, file in undone.items() if file != now[path]}
        edited = {path: file for path in files if (file := now[path]) and file != pending.written[path]}
        copies = {}
        if edited:
            aborted.kept = tempfile.mkdtemp(prefix="aborted-", dir=target.state)
            copies = {Path(aborted.kept, path): file.data for path, file in edited.items()}
        if target.git and pending.settings.options.commit:
            ours = [path for path in now if pending.written[path] != pending.before[path]]
            unstage(target, ours, only_unmerged=False)
        write(target, [Step(files, {path: now[path] for path in files}, outside=copies)])
        waiting.clear(target)
        aborted.fix, aborted.restored = pending.fix.label, sorted({*aborted.restored, *files})
        return aborted


def _without_ours(pending: Pending, path: str, now: File | None) -> File | None:
    """The file without what was written for the fix. Edits that the user made elsewhere in it stay."""
    from backport.merge.text import merge_text

    before, written = pending.before[path], pending.written[path]
    if written == before:
        return now
    if now == written or now is None or before is None or written is None:
        return before
    regions = merge_text("", written.data, before.data, now.data).regions
    data = waiting.one_side(regions, "upstream")
    return before if has_markers(data) and not has_markers(before.data) else File(data, before.mode)
