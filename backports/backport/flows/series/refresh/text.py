"""The new patch and its rejects, in the old patch's own paths, order and wrapping."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec import Struct

from backport.flows.bases import with_sections
from backport.flows.series.refresh.carry import CarriedCommit
from backport.flows.series.refresh.inputs import OldPatch, reversed_file
from backport.flows.series.refresh.report import FileReport, Lines, PatchReport
from backport.model.change import FileChange
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.patch.diffs import changes_between, count_lines, format_diff
from backport.patch.diffstat import with_diffstat
from backport.patch.patchfile import Described
from backport.patch.patchfile.sections import Section
from backport.result import Problem


class NewPatch(Struct, frozen=True):
    """`commits` has one entry for each of the old patch's, even if no file is left in it."""

    old: OldPatch
    commits: list[Described]
    rejected: list[tuple[Section, FileReport]]
    report: PatchReport

    @property
    def is_empty(self) -> bool:
        return not any(commit.sections for commit in self.commits)


def new_patch(old: OldPatch, before: Tree, carried: Sequence[CarriedCommit]) -> NewPatch:
    commits, rejected, reports = [], [], []
    for commit, done in zip(old.commits, carried, strict=False):
        sections = _new_sections(old, commit, before, done)
        counts = {section.file.path: count_lines(section.file) for section in sections}
        for report in done.reports:
            own = [counts[path] for path in report.written if path in counts]
            reports.append(replace(report, new_lines=Lines(*map(sum, zip(*own, strict=True)))))
        rejected += [pair for pair in zip(commit.sections, done.reports, strict=False) if pair[1].outcome == "rejected"]
        commits.append(with_sections(commit, sections))
        before = Overlay(before, done.files)
    failures = [problem for done in carried for problem in done.check_failures]
    return NewPatch(old, commits, rejected, PatchReport(patch=old.source.label, files=reports, check_failures=failures))


def _new_sections(old: OldPatch, commit: Described, before: Tree, done: CarriedCommit) -> list[Section]:
    changes = {old.in_patch(change.path): _renamed(change, old) for change in changes_between(before, done.files)}
    sections = []
    for section, report in zip(commit.sections, done.reports, strict=False):
        own = section.file
        source = before.read(old.in_release(own.old_path)) if own.old_path else None
        if source and own.new_path in changes and own.old_path != own.new_path and not changes[own.path].old_path:
            is_gone = own.old_path in changes and changes[own.old_path].new_path is None
            if own.is_copy or is_gone:
                made = replace(changes[own.path], old_path=own.old_path, old=source.data, old_mode=source.mode)
                changes[own.path] = replace(made, is_copy=own.is_copy)
            if is_gone and not own.is_copy:
                del changes[own.old_path or ""]
        files = [changes.pop(path) for path in report.written if path in changes]
        sections += [Section(file, section.prefixes, b"" if at else section.comment) for at, file in enumerate(files)]
    return sections + [Section(file, commit.sections[0].prefixes) for file in changes.values()]


def _renamed(change: FileChange, old: OldPatch) -> FileChange:
    """The change with the patch's paths."""
    old_path, new_path = (path and old.in_patch(path) for path in (change.old_path, change.new_path))
    return replace(change, old_path=old_path, new_path=new_path)


def patch_text(new: NewPatch) -> bytes:
    """A commit of which no file is left goes, with its header."""
    commits = new.commits
    if new.old.source.is_reversed:
        commits = [
            with_sections(commit, [replace(one, file=reversed_file(one.file)) for one in commit.sections])
            for commit in reversed(commits)
        ]
    # Diffs that were joined under one header are read as several commits, of which only the first has that header.
    groups: list[list[Described]] = []
    for commit in commits:
        if commit.header or not groups:
            groups.append([])
        groups[-1].append(commit)
    parts = []
    for group in groups:
        if sections := [section for commit in group for section in commit.sections]:
            parts.append(with_diffstat(group[0].header, [section.file for section in sections]))
            parts += [section.comment + _diff(section, new.old) for section in sections]
            parts.append(group[-1].trailer)
    return b"".join(parts)


def _diff(section: Section, old: OldPatch) -> bytes:
    # Where a prefix turned out to be part of the path, both sides get it, so that git takes no file for a renamed one.
    return format_diff([section.file], (section.prefixes[1],) * 2 if old.level.add else section.prefixes)


def rejects_text(new: NewPatch, base_name: str) -> bytes:
    """Each rejected file's whole old diff under its causes, so that the text is itself a patch for the old release."""
    parts = [_comment(f"What could not be carried of {new.old.source.path.name}. These diffs are for {base_name}.")]
    for section, report in new.rejected:
        parts += [b"\n", section.comment, *(_comment(line) for problem in report.problems for line in _causes(problem))]
        parts.append(b"" if section.missing_content else _diff(section, new.old))
    return b"".join(parts)


def _causes(problem: Problem) -> list[str]:
    place = f"{problem.path or ''}{f':{problem.line}' if problem.line else ''}"
    place += f", in {problem.definition}" if problem.definition else ""
    commits = [f"  changed by {commit[:12]} {title}" for commit, title in problem.subjects.items()]
    return [f"{place}: {problem.message}" if place else problem.message, *commits]


def _comment(text: str) -> bytes:
    return b"".join(os.fsencode(f"# {line}\n") for line in text.splitlines())
