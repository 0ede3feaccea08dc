"""Finishes an apply that stopped at conflict markers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.decide.results import apply_exit_code, result_of
from backport.errors import BackportError, InputError
from backport.flows import pending as waiting
from backport.flows.abort import Aborted, undo_markers
from backport.flows.apply import ApplyRun
from backport.flows.landing import Landing
from backport.flows.locking import lock_and_recover
from backport.flows.pending import Pending, Settings
from backport.flows.resolve.resolution import Resolution, with_resolution
from backport.flows.stages import unstage
from backport.flows.trial import check_device
from backport.flows.workspace import Workspace
from backport.formats.patchset import PortSpec
from backport.model.change import Change
from backport.model.evidence import FixEvidence, MergeEvidence, Policy
from backport.model.fix import Fix
from backport.model.paths import check_path
from backport.model.tree import File, Files, Overlay
from backport.model.values import replace
from backport.plan.model import Plan, PlanOptions
from backport.plan.ports import conflict_digests
from backport.prove.options import ProveOptions
from backport.read.patchsets import PORTS
from backport.read.target import Target
from backport.read.trees import GitTree
from backport.result import Result
from backport.system import yamlfile
from backport.write.transaction import preflight


class Resumption(Struct, frozen=True):
    """What `continue` adds to the options of the first command. `also` are further files that the resolution edits."""

    also: Sequence[str] = ()
    port: str | None = None
    force: bool = False
    no_verify: bool = False
    skip: bool = False


class Resumed(Struct, frozen=True):
    """`failure` is an error that came after a commit was made, so that both can be reported."""

    results: list[Result]
    failure: BackportError | None = None
    waiting: Sequence[str] = ()  # The labels of the fixes that are still in the queue.
    skipped: Aborted | None = None


def resume(workspace: Workspace, wanted: Resumption, progress: Callable[[str], None]) -> Resumed:
    """Commits the resolution, and then applies the fixes that waited behind it. They wait on if one of them stops."""
    with lock_and_recover(workspace, progress):
        pending = waiting.load(workspace)
        if pending is None and waiting.load_queue(workspace.target) is None:
            raise InputError("no apply waits to be continued", hint="`backport apply --markers` leaves one.")
        if wanted.skip:
            skipped = _skip(workspace.target, pending)
            return replace(_apply_queue(workspace, wanted, progress, []), skipped=skipped)
        results = []
        if pending:
            results.append(_finish(_run_as_before(workspace, pending.settings, wanted, progress), pending, wanted))
        return Resumed(results) if apply_exit_code(results) else _apply_queue(workspace, wanted, progress, results)


def _skip(target: Target, pending: Pending | None) -> Aborted:
    """Gives up the fix that has markers, or else the one at which the queue stopped."""
    if pending:
        return undo_markers(target, pending, waiting.queue_file(target, pending))
    queue = waiting.load_queue(target)
    if queue is None or queue.stopped not in [fix.label for fix in queue.fixes]:
        hint = "Run `backport continue` to try the waiting fixes, or `backport abort` to drop them."
        raise InputError("none of the waiting fixes has stopped, so there is none to skip", hint=hint)
    others = [fix for fix in queue.fixes if fix.label != queue.stopped]
    waiting.save_queue(target, replace(queue, fixes=others, stopped=None))
    return Aborted(queue.stopped)


def _apply_queue(
    workspace: Workspace, wanted: Resumption, progress: Callable[[str], None], earlier: list[Result]
) -> Resumed:
    target = workspace.target
    queue = waiting.load_queue(target)
    if queue is None:
        return Resumed(earlier)
    labels = [saved.label for saved in queue.fixes]
    try:
        run = _run_as_before(workspace, queue.settings, wanted, progress)
        results = run.apply([saved.load() for saved in queue.fixes])
    except BackportError as error:
        return Resumed(earlier, error, labels)
    stopped = next((result.fix for result in results if apply_exit_code([result])), None)
    if stopped and waiting.load(workspace) is None:
        waiting.save_queue(target, replace(queue, stopped=stopped))
        return Resumed(earlier + results, waiting=labels)
    waiting.clear_queue(target)
    return Resumed(earlier + results)


def _finish(run: ApplyRun, pending: Pending, wanted: Resumption) -> Result:
    workspace, fix = run.workspace, pending.fix.load()
    for path in (*pending.before, *wanted.also):
        check_path(path)
    _refuse_another_branch(workspace, pending)
    if wanted.port:
        _check_port_name(fix, wanted.port)

    before = pending.before | _committed(workspace, [path for path in wanted.also if path not in pending.before])
    now = {path: workspace.tree.read(path) for path in before}
    tree = Overlay(workspace.tree, before)
    workspace.choose_adapter_from(tree)
    assessment = with_resolution(
        _as_it_stopped(workspace, pending, fix, tree), Resolution(now, pending.sided, "by hand")
    )
    if assessment.can_write:
        assessment = run.with_copies(assessment)
    if assessment.can_write:
        assessment = run.test(assessment)
    if not assessment.can_write:
        return result_of(assessment.with_remark("Your edits stay. Run `backport continue` again, or `backport abort`."))

    target = workspace.target
    if further := assessment.plan.files.keys() - now.keys():
        preflight(target, further, run.options.commit)
    if target.git and run.options.commit:
        unstage(target, before, only_unmerged=True)
    landing = Landing(workspace, run.options)
    port = _port(fix, wanted.port, pending, Overlay(tree, pending.sided), now) if wanted.port else {}
    landing.add_applied(assessment, on_disk=now, extra=port | waiting.queue_file(target, pending))
    [result] = landing.write()
    waiting.clear(target)
    return result


def _as_it_stopped(workspace: Workspace, pending: Pending, fix: Fix, tree: Overlay) -> Assessment:
    result = pending.result
    found = MergeEvidence(
        older_version=result.upgrades, conflicts=result.problems, hunks=result.hunks, left_out=result.left_out
    )
    changes = tuple(map(Change, pending.changes)) or fix.changes
    plan = Plan(fix, tree, workspace.adapter_for(fix), found, conflicts=pending.conflicts, changes=changes)
    return Assessment(plan, FixEvidence(found, follow_ups=result.follow_ups), workspace.policy)


def _refuse_another_branch(workspace: Workspace, pending: Pending) -> None:
    """Where the checkout has moved to other versions of the files, what they hold is no resolution."""
    git, head = workspace.target.git, workspace.target.head
    if git is None or head is None or not (pending.head or pending.settings.options.commit):
        return
    if head == pending.head:
        return
    for path, file in _committed(workspace, list(pending.before)).items():
        if _lines(file) != _lines(pending.before[path]):
            message = f"the last commit has another version of this file than when {pending.fix.label} stopped"
            soft = f"If you committed your resolution, run `git reset --soft {(pending.head or 'HEAD~1')[:12]}`."
            hint = f"Switch back to the branch where it stopped, or run `backport abort`. {soft}"
            raise InputError(message, where=path, hint=hint)


def _lines(file: File | None) -> list[bytes] | None:
    return file.data.splitlines() if file else None


def _run_as_before(
    workspace: Workspace, saved: Settings, wanted: Resumption, progress: Callable[[str], None]
) -> ApplyRun:
    workspace = Workspace(
        workspace.target,
        saved.adapter,
        [Path(folder) for folder in saved.patches],
        Path(saved.records) if saved.records else None,
        saved.source,
        options=PlanOptions(saved.include, saved.exclude),
        policy=Policy(force=saved.force or wanted.force),
        config_file=Path(saved.config) if saved.config else None,
        package=workspace.package,
    )
    options = replace(saved.options, verify=saved.options.verify and not wanted.no_verify)
    proving = ProveOptions(saved.python, saved.device, saved.sanitize, saved.timeout, progress, env=saved.env)
    check_device(proving)
    return ApplyRun(workspace, options, proving)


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
