"""An apply that waits for its conflict markers to be resolved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import InputError
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.formats.patchset import PatchSet
from backport.model.change import Change, FileChange
from backport.model.fix import Fix
from backport.model.outcome import Conflict, Regions
from backport.model.steps import Step
from backport.model.tree import REGULAR, File
from backport.model.values import replace
from backport.plan.model import Plan
from backport.plan.ports import fork_side
from backport.prove.options import ProveOptions
from backport.read import patchsets
from backport.read.target import Target
from backport.result import Result
from backport.system.disk import put
from backport.write.journal import Journal

_NAME = "pending.json"
_QUEUE = "queue.json"
_Saved = TypeVar("_Saved", bound=Struct)


class SavedFix(Struct):
    """A fix that may have come from standard input or a moving branch, and so cannot be read again."""

    label: str
    source: Literal["patch-set", "patch-file", "commit"]
    spec: PatchSet
    digest: str
    changes: list[tuple[tuple[FileChange, ...], str, str | None, str | None, str | None]]
    folder: str | None
    in_fork_terms: bool

    @staticmethod
    def of(fix: Fix) -> SavedFix:
        changes = [(change.files, change.message, change.author, change.date, change.commit) for change in fix.changes]
        folder = str(fix.folder) if fix.folder else None
        return SavedFix(fix.label, fix.source, fix.spec, fix.digest, changes, folder, fix.in_fork_terms)

    def load(self) -> Fix:
        if self.folder is None:
            changes = tuple(Change(*fields) for fields in self.changes)
            return Fix(self.label, self.source, self.spec, self.digest, changes, in_fork_terms=self.in_fork_terms)
        fix = patchsets.load(Path(self.folder))
        if fix.digest != self.digest:
            hint = "Run `backport abort`, which keeps a copy of your edits, and apply it again."
            raise InputError(f"{self.label} changed after its markers were written", where=self.folder, hint=hint)
        return fix


class Settings(Struct, kw_only=True):
    """What the first command was told, for `continue` to go on with."""

    options: ApplyOptions
    adapter: str | None
    patches: list[str]
    records: str | None
    source: str | None
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    force: bool
    python: str | None
    device: str
    sanitize: bool
    timeout: float | None
    env: bool = False
    config: str | None = None


class Pending(Struct, kw_only=True):
    """By path: `before` is what was there, `written` has the markers, and `sided` the fork's side of each conflict.

    `head` is the commit that was checked out, and `changes` are the fix's in the fork's terms.
    """

    format: Literal[1]
    fix: SavedFix
    rest: list[SavedFix]
    result: Result
    conflicts: list[Conflict]
    before: dict[str, File | None]
    written: dict[str, File | None]
    sided: dict[str, File | None]
    earlier_records: list[str]
    settings: Settings
    head: str | None = None
    changes: list[tuple[FileChange, ...]] = []


class Queue(Struct, kw_only=True):
    """The fixes that waited behind a conflict, from when it is committed until they are.

    `stopped` is the label of the first that stopped when they were last tried.
    """

    format: Literal[1] = 1
    fixes: list[SavedFix]
    settings: Settings
    stopped: str | None = None


def paths_of(plan: Plan) -> set[str]:
    return {*plan.files, *plan.regions, *(conflict.path for conflict in plan.conflicts if conflict.path)}


def marked_files(plan: Plan) -> dict[str, File | None]:
    from backport.merge.markers import draw

    files = dict(plan.files)
    for path, regions in plan.regions.items():
        file = plan.tree.read(path)
        files[path] = File(draw(regions, "fork", plan.fix.label), file.mode if file else REGULAR)
    return files


def one_side(regions: Regions, side: str) -> bytes:
    """The whole file with the `base`, `fork` or `upstream` text of each conflict."""
    return b"".join(region if isinstance(region, bytes) else getattr(region, side) for region in regions)


def step(
    workspace: Workspace, stopped: Assessment, rest: Sequence[Fix], options: ApplyOptions, proving: ProveOptions
) -> Step:
    """Writes the markers and the note that they wait, together."""
    plan = stopped.plan
    before = {path: plan.tree.read(path) for path in paths_of(plan)}
    files = marked_files(plan)
    pending = Pending(
        format=1,
        fix=SavedFix.of(plan.fix),
        rest=[SavedFix.of(fix) for fix in rest],
        result=result_of(stopped),
        conflicts=plan.conflicts,
        before=before,
        written=before | files,
        sided=before | fork_side(plan.tree, plan.files, plan.regions),
        earlier_records=[record.name for record in workspace.records() if record.fix == plan.fix.label],
        settings=_settings(workspace, options, proving),
        head=workspace.target.head,
        changes=[change.files for change in plan.changes],
    )
    return Step(files, before, outside={workspace.target.state / _NAME: msgspec.json.encode(pending)})


def _absolute(name: str | None) -> str | None:
    """`continue` may run in another folder. What is not a path, such as a URL or an adapter's name, stays."""
    return str(Path(name).absolute()) if name and os.path.lexists(name) else name


def _absolute_test(name: str) -> str:
    path, separator, case = name.partition("::")
    return f"{_absolute(path)}{separator}{case}"


def _settings(workspace: Workspace, options: ApplyOptions, proving: ProveOptions) -> Settings:
    proving = workspace.with_package_python(proving)
    return Settings(
        options=replace(options, key=_absolute(options.key), tests=tuple(map(_absolute_test, options.tests))),
        adapter=_absolute(workspace.adapter_name) if "/" in (workspace.adapter_name or "") else workspace.adapter_name,
        patches=[str(folder.absolute()) for folder in workspace.patches],
        records=str(workspace.records_folder.absolute()) if workspace.records_folder else None,
        source=_absolute(workspace.source),
        include=workspace.options.include,
        exclude=workspace.options.exclude,
        force=workspace.policy.force,
        python=_absolute(str(proving.python) if proving.python else None),
        device=proving.device,
        sanitize=proving.sanitize,
        timeout=proving.timeout,
        env=proving.env,
        config=str(workspace.config_file) if workspace.config_file else None,
    )


def announce(workspace: Workspace, stopped: Assessment, options: ApplyOptions) -> Result:
    """Tells git of the conflicts, for `git mergetool`, and the user what comes next."""
    plan = stopped.plan
    if workspace.target.git and options.commit:
        from backport.flows.stages import mark_unmerged

        sides = {path: [one_side(r, side) for side in ("base", "fork", "upstream")] for path, r in plan.regions.items()}
        mark_unmerged(workspace.target, sides)
    what = f"Markers are in {', '.join(sorted(plan.regions))}." if plan.regions else "No markers could be drawn."
    by_hand = " Make the changes that have no markers by hand." if len(plan.regions) < len(_paths(plan)) else ""
    reason = f"{what}{by_hand} When all is resolved run `backport continue`, or undo it with `backport abort`."
    return result_of(stopped.with_remark(reason))


def _paths(plan: Plan) -> set[str]:
    return {conflict.path for conflict in plan.conflicts}


def load(workspace: Workspace) -> Pending | None:
    """A note whose fix has a new record is what a kill left behind after `continue` had finished."""
    path = workspace.target.state / _NAME
    if workspace.target.onto or not path.is_file():
        return None
    pending = _read(path, Pending)
    from backport.provenance.store import load_records

    records = load_records(workspace.tree, Path(pending.settings.records) if pending.settings.records else None)
    new = (record for record in records if record.name not in pending.earlier_records)
    finished = any(record.fix == pending.fix.label and record.event in ("applied", "upgraded") for record in new)
    return None if finished else pending


def _read(path: Path, kind: type[_Saved]) -> _Saved:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.MsgspecError as error:
        hint = "Restore the conflicted files by hand, and delete this one."
        raise InputError(f"cannot be read: {error}", where=str(path), hint=hint) from error


def load_queue(target: Target) -> Queue | None:
    path = target.state / _QUEUE
    return _read(path, Queue) if path.is_file() and not target.onto else None


def queue_file(target: Target, pending: Pending) -> dict[Path, bytes]:
    """The queue as it is once the pending fix is committed: its followers, then any that waited from before."""
    earlier = load_queue(target)
    fixes = [*pending.rest, *(earlier.fixes if earlier else ())]
    return {target.state / _QUEUE: msgspec.json.encode(Queue(fixes=fixes, settings=pending.settings))} if fixes else {}


def save_queue(target: Target, queue: Queue) -> None:
    put(target.state / _QUEUE, File(msgspec.json.encode(queue)))


def clear_queue(target: Target) -> None:
    (target.state / _QUEUE).unlink(missing_ok=True)
    Journal(target).sweep()


def clear(target: Target) -> None:
    (target.state / _NAME).unlink(missing_ok=True)
    Journal(target).sweep()


def refuse_if_waiting(workspace: Workspace) -> None:
    if pending := load(workspace):
        hint = "Resolve the markers and run `backport continue`, or run `backport abort`."
        raise InputError(f"{pending.fix.label} waits for its conflicts to be resolved", hint=hint)
    if (workspace.target.state / _NAME).exists() and not workspace.target.onto:
        clear(workspace.target)
