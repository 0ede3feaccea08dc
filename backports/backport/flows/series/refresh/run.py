"""Carries each patch on top of those before it, and writes them all at the end or none until `continue`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from backport.errors import InputError
from backport.flows.bases import open_base
from backport.flows.series.refresh import waiting
from backport.flows.series.refresh.by_hand import Marked, draw_markers, with_edits
from backport.flows.series.refresh.carry import CarriedCommit, CommitCarrier, check_failures
from backport.flows.series.refresh.inputs import OldPatch, find_sources, read_old_patch
from backport.flows.series.refresh.output import Output
from backport.flows.series.refresh.report import Refreshed, Request
from backport.flows.series.refresh.text import NewPatch, new_patch
from backport.flows.series.refresh.upstream import UpstreamHistory
from backport.flows.series.refresh.waiting import Settings, Waiting
from backport.flows.workspace import Workspace, open_workspace
from backport.merge.markers import has_markers
from backport.model.evidence import Policy
from backport.model.tree import Overlay, Tree
from backport.patch.patchfile import Described
from backport.prove.scratch import available_files
from backport.read.fixes import content_digest
from backport.system.cache import digest_of

Progress = Callable[[str], None]


def refresh(workspace: Workspace, request: Request, progress: Progress) -> Refreshed:
    """The workspace is the new release, which is only read. Its `base` names the old one."""
    if request.markers and (waiting.folder_for(workspace.target.folder) / waiting.NOTE).exists():
        hint = "Finish it with `backport continue`, or drop it with `backport abort`."
        raise InputError("an earlier refresh for this release waits for its conflicts to be resolved", hint=hint)
    return _Run(workspace, request, progress).go_on()


def resume(paused: Waiting, progress: Progress, *, force: bool, also: Sequence[str] = ()) -> Refreshed:
    """Takes the user's edits from the copy, and goes on as the first command would have."""
    settings = paused.settings
    if Path.cwd() != Path(settings.started_in):
        progress(f"going on in {settings.started_in}, where the refresh was started")
    with _in_folder(Path(settings.started_in)):
        workspace = open_workspace(
            Path(settings.target),
            adapter=settings.adapter,
            patches=[Path(folder) for folder in settings.patches],
            source=settings.source,
            policy=Policy(force=force or settings.force),
            strip=settings.strip,
            base=settings.base,
            config=Path(settings.config) if settings.config else None,
        )
        refreshed = _Run(workspace, settings.request, progress).resume(paused, also)
    if refreshed.copy is None:
        waiting.clear(paused)
    return refreshed


@contextmanager
def _in_folder(folder: Path) -> Iterator[None]:
    """The first command's paths, and those in its output, are relative to where it was run."""
    previous = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)


class _Run:
    """`commits` are those of all the patches, in order. `done` has what became of the first of them."""

    def __init__(self, workspace: Workspace, request: Request, progress: Progress) -> None:
        if not workspace.base:
            raise InputError("the old release is not known", hint="Name it with --base.")
        self.workspace, self.request, self.progress = workspace, request, progress
        sources = find_sources(workspace, request.names)
        self.output = Output(sources, Path(request.output) if request.output else None, workspace.library)
        self.output.check()
        self.base = open_base(workspace, workspace.base)
        self.patches = [read_old_patch(workspace, source, self.base) for source in sources]
        self.commits = [(patch, commit) for patch in self.patches for commit in patch.commits]
        self.done: list[CarriedCommit] = []

    @property
    def tree(self) -> Tree:
        """The new release with the commits that are done."""
        return Overlay(self.workspace.tree, {path: file for one in self.done for path, file in one.files.items()})

    def go_on(self) -> Refreshed:
        for patch, commit in self.commits[len(self.done) :]:
            self.progress(f"{patch.source.label}: refreshing")
            carrier = CommitCarrier(patch, commit, self.tree, self._blocked_paths(), self._history(patch))
            carrier.carry()
            if self.request.resolver:
                carrier.resolve_with(self.request.resolver)
            carried = self._checked(patch, commit, carrier.result())
            if self.request.markers and (carrier.conflicted or self._is_broken(carried)):
                return self._pause(carried, draw_markers(carrier))
            self.done.append(carried)
        refreshed = self.output.write(self._new_patches(self.done), self.base.name)
        refreshed.forced = self.workspace.policy.force
        return refreshed

    def resume(self, paused: Waiting, also: Sequence[str]) -> Refreshed:
        if paused.inputs != self._digest_of_inputs():
            hint = "Run `backport abort`, which keeps a copy of your edits, and refresh again."
            raise InputError("a patch or a release has changed since the refresh began", hint=hint)
        self.done = list(paused.done)
        patch, commit = self.commits[len(self.done)]
        edits = waiting.edits_in_copy(paused, also)
        carried = self._checked(
            patch, commit, with_edits(patch, commit, self.tree, paused.stopped, paused.marked, edits)
        )
        if self._is_broken(carried):
            return self._so_far(carried, paused.copy, [])
        self.done.append(carried)
        return self.go_on()

    def _checked(self, patch: OldPatch, commit: Described, carried: CarriedCommit) -> CarriedCommit:
        carried.check_failures = check_failures(patch, commit, self.tree, carried.files)
        return carried

    def _is_broken(self, carried: CarriedCommit) -> bool:
        return bool(carried.check_failures) and not self.workspace.policy.force

    def _blocked_paths(self) -> dict[str, str]:
        """The files of which a change was rejected, with its patch. A later change may seem done just for that."""
        return {
            patch.in_release(report.path): patch.source.label
            for (patch, _), carried in zip(self.commits, self.done, strict=False)
            for report in carried.reports
            if report.outcome == "rejected"
        }

    def _history(self, patch: OldPatch) -> UpstreamHistory | None:
        workspace = self.workspace
        if not workspace.has_upstream:
            return None
        return UpstreamHistory(workspace.upstream, self.base, workspace.tree, patch.adapter)

    def _new_patches(self, carried: list[CarriedCommit]) -> list[NewPatch]:
        tree, new = self.workspace.tree, []
        for patch in self.patches:
            own, carried = carried[: len(patch.commits)], carried[len(patch.commits) :]
            new += [new_patch(patch, tree, own)] if own else []
            tree = Overlay(tree, {path: file for one in own for path, file in one.files.items()})
        return new

    def _pause(self, stopped: CarriedCommit, marked: Marked) -> Refreshed:
        workspace = self.workspace
        settings = Settings(
            started_in=str(Path.cwd()),
            request=self.request,
            target=str(workspace.target.folder),
            base=workspace.base,
            strip=workspace.strip,
            source=workspace.source,
            adapter=workspace.adapter_name,
            patches=[str(folder) for folder in workspace.patches],
            force=workspace.policy.force,
            config=str(workspace.config_file) if workspace.config_file else None,
        )
        inputs = self._digest_of_inputs()
        paused = Waiting(settings=settings, inputs=inputs, done=self.done, stopped=stopped, marked=marked)
        waiting.save(paused, Overlay(self.tree, {**stopped.files, **marked.files}))
        with_markers = sorted(path for path, file in marked.files.items() if file and has_markers(file.data))
        return self._so_far(stopped, paused.copy, with_markers)

    def _so_far(self, stopped: CarriedCommit, copy: Path, marked: list[str]) -> Refreshed:
        reports = [new.report for new in self._new_patches([*self.done, stopped])]
        return Refreshed(patches=reports, copy=str(copy), marked=marked)

    def _digest_of_inputs(self) -> str:
        """Of the patches with their whole old files, and of all the new release's files that could be edited."""
        tree = self.workspace.tree
        release = [(path, file.sha256) for path, file in available_files(tree, tree.paths())]
        return digest_of(content_digest([commit.change for _, commit in self.commits]), release)
