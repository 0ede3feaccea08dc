"""Carries one commit of a patch into the new release, file by file, so that no file's conflict stops another."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.flows.series.refresh.inputs import OldPatch
from backport.flows.series.refresh.report import FileReport, Lines
from backport.flows.series.refresh.upstream import UpstreamHistory
from backport.merge.moves import path_after_folder_move
from backport.model.adapter import NO_ADAPTER
from backport.model.change import FileChange
from backport.model.evidence import HistoryEvidence, MergeEvidence, Policy
from backport.model.outcome import Carried, Conflict, Merged
from backport.model.paths import parents
from backport.model.tree import File, Files, Overlay, Tree
from backport.model.values import replace
from backport.patch.diffs import count_lines
from backport.patch.patchfile import Described
from backport.patch.patchfile.sections import Section
from backport.plan.build import with_merge
from backport.plan.carry import carry_changes, differing
from backport.plan.model import Plan
from backport.plan.problems import conflict_problems
from backport.read.fixes import fix_from_changes
from backport.result import Problem

# One file may use a name that another brings, so the static checks wait until all are carried.
_WITHOUT_CHECKS = Policy(force=True)
_SIDES = {"the fork": "the new release", "upstream": "the patch"}
_SIDE = re.compile(r"(?<!\S)(?:the fork|upstream)(?=[ ',]|$)")


class CarriedCommit(Struct):
    """`files` are what the commit changes in the new release. `reports` start with one for each of its sections."""

    files: dict[str, File | None]
    reports: list[FileReport]
    check_failures: list[Problem] = []
    edited_by_hand: list[str] = []


@dataclass
class CommitCarrier:
    """`before` is the new release with the earlier commits. `blocked` are the paths of their rejected changes.

    `conflicted` has the changes that an edit could still settle, by the number of their section.
    """

    patch: OldPatch
    commit: Described
    before: Tree
    blocked: dict[str, str]
    history: UpstreamHistory | None
    files: dict[str, File | None] = field(default_factory=dict)
    reports: dict[int, FileReport] = field(default_factory=dict)
    conflicted: dict[int, FileChange] = field(default_factory=dict)

    @property
    def tree(self) -> Tree:
        return Overlay(self.before, dict(self.files))

    def carry(self) -> None:
        for number, section in sorted(enumerate(self.commit.sections), key=lambda one: _turn(one[1].file)):
            file = self.patch.file_in_release(section.file)
            if obstacle := self._obstacle(section, file):
                self.take(number, self._assessment(file, Carried(conflicts=[obstacle])))
            elif file.old_path is None:
                self._create(number, file)
            else:
                self._edit(number, file)

    def resolve_with(self, command: str) -> None:
        """Hands each conflicted file to the user's program. One that it fails on stays rejected."""
        from backport.flows.resolve.resolver import Resolver

        for number, file in list(self.conflicted.items()):
            stopped = self.assess(file)
            answer = Resolver(command).resolve(stopped) if stopped.plan.conflicts else stopped
            self.take(number, answer)
            if answer.decision.is_partial:
                reason = f"the resolver left out the change in {', '.join(answer.decision.left_out)}"
                self.reports[number] = replace(self.reports[number], reason=reason)

    def result(self) -> CarriedCommit:
        return CarriedCommit(differing(self.files, self.before), [self.reports[n] for n in sorted(self.reports)])

    def _obstacle(self, section: Section, file: FileChange) -> Conflict | None:
        """Why no merge is tried."""
        if not self.patch.level.reaches(section.file):
            message = f"lies outside {self.patch.level.drop}, which is all that the release holds"
            return Conflict(file.path, message, "missing-file")
        if section.missing_content:
            return Conflict(file.path, section.missing_content.message, "missing-content")
        if earlier := self.blocked.get(file.old_path or file.path):
            return Conflict(
                file.path, f"builds on the change to this file in {earlier}, which is rejected", "not-tried"
            )
        if file.old_path and not file.has_images and not self.tree.read(file.old_path):
            return Conflict(file.path, "neither release has this file", "missing-file")
        return None

    def _edit(self, number: int, file: FileChange) -> None:
        assessment = self.assess(file)
        is_missing = any(conflict.kind == "missing-file" for conflict in assessment.plan.conflicts)
        if is_missing and self.history and file.old_path and (path := self.history.renamed_to(file.old_path)):
            new_path = path if file.new_path == file.old_path else file.new_path
            file = replace(file, old_path=path, new_path=new_path)
            assessment = self.assess(file)
        elif is_missing and file.new_path is None:
            # The old release had the file, so its absence shows that the new one deleted it too.
            assessment = self._assessment(file, Carried(has_fix=True))
        self.conflicted[number] = file
        self.take(number, assessment)

    def _create(self, number: int, file: FileChange) -> None:
        """A new file follows its folder, where the patch's other files show that the folder has moved."""
        moved = {
            self.patch.in_release(report.path): self.patch.in_release(report.written[0])
            for report in self.reports.values()
            if report.outcome == "moved" and len(report.written) == 1
        }
        self.conflicted[number] = file = replace(file, new_path=path_after_folder_move(file.path, moved, self.before))
        self.take(number, self.assess(file))
        if self.reports[number].outcome == "kept" and self._has_lost_its_folder(file.path):
            reason = "the new release no longer has the folder that this file goes into"
            self.reports[number] = replace(self.reports[number], needs_review=True, reason=reason)

    def _has_lost_its_folder(self, path: str) -> bool:
        folder, old = "/".join(path.split("/")[:-1]), self.commit.change.tree
        if not folder or old is None or any(one.startswith(f"{folder}/") for one in self.before.paths()):
            return False
        own = {self.patch.in_release(file.path) for file in self.commit.change.files if file.old_path is None}
        return any(folder in parents(one) for one in set(map(self.patch.in_release, old.paths())) - own)

    def assess(self, file: FileChange) -> Assessment:
        """One file's change on the release as it stands now. No adapter rewrites it: it is in the release's terms."""
        return self._assessment(
            file, carry_changes([replace(self.commit.change, files=(file,))], self.tree, NO_ADAPTER)
        )

    def _assessment(self, file: FileChange, merged: Carried) -> Assessment:
        change = replace(self.commit.change, files=(file,))
        found = MergeEvidence(has_fix=merged.has_fix, conflicts=conflict_problems(merged), hunks=merged.hunks)
        fix = fix_from_changes([change], self.patch.source.path.name)
        plan = Plan(
            fix, self.tree, self.patch.adapter, found, merged.files, merged.conflicts, merged.regions, (change,)
        )
        assessment = Assessment.of(plan, _WITHOUT_CHECKS)
        if not self.history or not merged.conflicts:
            return assessment
        causes = [self.history.causes(conflict) for conflict in merged.conflicts]
        history = HistoryEvidence(causes, gaps=tuple(self.history.reader.gaps))
        return assessment.with_evidence(replace(assessment.evidence, history=history))

    def take(self, number: int, assessment: Assessment) -> None:
        """Keeps what can be written, and reports what became of the section."""
        own, decision = self.commit.sections[number].file, assessment.decision
        report = FileReport(path=own.path, outcome="rejected", old_lines=Lines(*count_lines(own)))
        if decision.can_write:
            self.files |= assessment.plan.files
            report = as_written(report, own, map(self.patch.in_patch, assessment.plan.files))
            report.method = decision.method
            report.hunks = [replace(hunk, path=self.patch.in_patch(hunk.path)) for hunk in decision.hunks]
            report.needs_review = decision.needs_review or report.outcome == "moved"
        elif decision.is_present:
            report.outcome, report.reason = "dropped", "the new release has this change"
            if self.history and own.has_images:
                report.commits = dict(self.history.brought_by(self.patch.file_in_release(own)))
        else:
            report.problems = in_patch_terms(self.patch, decision.problems)
        if report.outcome != "rejected":
            self.conflicted.pop(number, None)
        self.reports[number] = report


def _turn(file: FileChange) -> tuple[bool, bool, bool]:
    """A copy reads its source before an edit to it. Files leave before others arrive, and new ones follow moves."""
    return not file.is_copy, file.new_path is not None, file.old_path is None


def as_written(report: FileReport, own: FileChange, paths: Iterable[str]) -> FileReport:
    written = sorted(paths)
    is_in_place = set(written) <= {own.old_path, own.new_path}
    return replace(report, outcome="kept" if is_in_place else "moved", written=written, problems=[])


def check_failures(patch: OldPatch, commit: Described, before: Tree, files: Files) -> list[Problem]:
    """What the static checks find in the release with all of the commit's files."""
    change = replace(commit.change, files=tuple(map(patch.file_in_release, commit.change.files)))
    plan = Plan(fix_from_changes([change], patch.source.path.name), before, patch.adapter, changes=(change,))
    return in_patch_terms(patch, Assessment.of(with_merge(plan, Merged(dict(files))), Policy()).decision.problems)


def in_patch_terms(patch: OldPatch, problems: Iterable[Problem]) -> list[Problem]:
    """With the patch's paths. The merge calls its two sides upstream and the fork, which here they are not."""
    return [
        replace(
            problem,
            path=problem.path and patch.in_patch(problem.path),
            message=_SIDE.sub(lambda found: _SIDES[found[0]], problem.message),
        )
        for problem in problems
    ]
