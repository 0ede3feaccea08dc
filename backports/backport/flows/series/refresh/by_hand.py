"""Draws a commit's conflicts as markers, and works out what the user then made of each file."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from backport.errors import InputError
from backport.flows.pending import marked_files, paths_of
from backport.flows.series.refresh.carry import CarriedCommit, CommitCarrier, as_written
from backport.flows.series.refresh.inputs import OldPatch
from backport.flows.series.refresh.report import FileReport
from backport.history.edits import is_code, telling
from backport.merge.markers import has_markers
from backport.model.change import FileChange
from backport.model.tree import File, Files, Overlay, Tree
from backport.model.values import replace
from backport.patch.patchfile import Described
from backport.plan.carry import differing
from backport.result import HunkResult


class Marked(Struct):
    """`files` go on top of the settled ones. `paths` lists them by the number of the section that they are for."""

    files: dict[str, File | None]
    paths: dict[int, list[str]]


def draw_markers(carrier: CommitCarrier) -> Marked:
    """A conflict without a place in a file, such as a file that is gone, gets none."""
    marked = Marked({}, {})
    for number, file in carrier.conflicted.items():
        plan = carrier.assess(file).plan
        has_place = all(conflict.path in plan.regions for conflict in plan.conflicts)
        if plan.regions and has_place and not paths_of(plan) & marked.files.keys():
            marked.files |= marked_files(plan)
            marked.paths[number] = sorted(paths_of(plan))
    return marked


def with_edits(
    patch: OldPatch, commit: Described, before: Tree, stopped: CarriedCommit, marked: Marked, edits: Files
) -> CarriedCommit:
    """The commit with the user's edits, which were made on top of its settled and its marked files."""
    settled = Overlay(before, stopped.files)
    by_hand = differing({**marked.files, **edits}, settled)
    if unresolved := [path for path, file in by_hand.items() if _has_new_markers(settled.read(path), file)]:
        hint = "Resolve them and run `backport continue` again, or drop the refresh with `backport abort`."
        raise InputError(f"there are still conflict markers in {', '.join(sorted(unresolved))}", hint=hint)
    files = differing({**stopped.files, **by_hand}, before)

    reports = []
    for number, (section, report) in enumerate(zip(commit.sections, stopped.reports, strict=True)):
        if report.outcome == "rejected":
            own = patch.file_in_release(section.file)
            places = {*marked.paths.get(number, ()), own.old_path, own.new_path}
            written = [path for path in by_hand if path in places]
            written = written or [path for path, file in by_hand.items() if _has_edit(own, settled.read(path), file)]
            if written:
                hunks = [HunkResult(path=patch.in_patch(path), method="resolved", rule="by hand") for path in written]
                report = as_written(report, section.file, map(patch.in_patch, written))
                report = replace(report, method="resolved", hunks=hunks)
            elif number in marked.paths:
                report = replace(report, outcome="dropped", reason="you kept the release's code", problems=[])
        elif report.written and not any(patch.in_release(path) in files for path in report.written):
            report = FileReport(
                path=report.path, outcome="dropped", reason="you took it out", old_lines=report.old_lines
            )
        reports.append(report)
    named = {path for report in reports for path in report.written}
    further = sorted(set(map(patch.in_patch, files)) - named)
    reports += [FileReport(path=path, outcome="added", reason="you edited it", written=[path]) for path in further]
    return CarriedCommit(files, reports, edited_by_hand=sorted(by_hand))


def _has_new_markers(before: File | None, after: File | None) -> bool:
    """A file may document markers, so only lines that it did not have count."""
    old, new = (Counter(file.data.split(b"\n") if file else ()) for file in (before, after))
    return has_markers(b"\n".join(new - old))


def _has_edit(change: FileChange, before: File | None, after: File | None) -> bool:
    """Whether most of the code that a change adds, or else removes, is added to or removed from another file."""
    old, new = (_code(image) for image in (change.old, change.new))
    was, now = (_code(file.data if file else None) for file in (before, after))
    wanted, made = (new - old, now - was) if new - old else (old - new, was - now)
    return 2 * (wanted & made).total() > wanted.total()


def _code(data: bytes | None) -> Counter[bytes]:
    return Counter(telling(filter(is_code, (data or b"").split(b"\n"))))
