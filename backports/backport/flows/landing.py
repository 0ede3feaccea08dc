"""Writes fixes to the target, each with its record and its commit. Every record is signed and stored here."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from backport.decide.assessment import Assessment
from backport.decide.results import result_of, written_result
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.formats.record import Event, Parity
from backport.model.steps import Step
from backport.model.tree import File, Files
from backport.model.values import replace
from backport.plan.model import Plan
from backport.provenance.build import build_record
from backport.provenance.chain import Chain
from backport.provenance.message import commit_request, records_commit
from backport.provenance.scrub import Scrubber
from backport.provenance.signing import load_signer
from backport.provenance.store import RECORDS, Record
from backport.result import FileDigests, Result
from backport.system.disk import put
from backport.write.installed import listing_steps
from backport.write.transaction import write


class Landing:
    """Collects steps, which are then written together or not at all.

    New records follow `earlier`, which by default are all that the workspace has.
    """

    def __init__(self, workspace: Workspace, options: ApplyOptions, earlier: Sequence[Record] | None = None) -> None:
        self.workspace = workspace
        self.options = options
        self.steps: list[Step] = []
        self._signer = load_signer(Path(options.key)) if options.key else None
        self._chain = Chain(workspace.records() if earlier is None else earlier)
        self._scrubber_for = functools.cache(Scrubber)
        self._results: dict[int, Result] = {}
        self._records: list[Record] = []
        self._changed: list[Files] = []

    def add_applied(
        self, assessment: Assessment, *, on_disk: Files | None = None, extra: Mapping[Path, bytes] | None = None
    ) -> None:
        """`on_disk` is what the work tree holds of the plan's files already, and `extra` goes outside the fork."""
        result = written_result(assessment)
        self._add("upgraded" if result.upgrades else "applied", assessment.plan, result, on_disk, extra)

    def add_reverted(self, assessment: Assessment) -> None:
        self._add("reverted", assessment.plan, written_result(assessment, is_revert=True))

    def add_retired(self, assessment: Assessment, application: Record) -> None:
        """Its record pins the fix's files as they are now, so that an audit can tell whether they change again."""
        tree, steps = assessment.plan.tree, self.workspace.carried.steps_of(application)
        paths = sorted({file.path for step in steps for file in step.facts.result.files})
        digests = {path: file.sha256 if (file := tree.read(path)) else None for path in paths}
        files = [FileDigests(path=path, before=digest, after=digest) for path, digest in digests.items()]
        result = replace(result_of(assessment), files=files)
        self._add("retired", Plan(assessment.fix, tree, assessment.plan.adapter), result)

    def add_verified(self, assessment: Assessment, result: Result | None = None, parity: Parity | None = None) -> None:
        """A record of evidence, which changes no code."""
        plan = Plan(assessment.fix, assessment.plan.tree, assessment.plan.adapter)
        self._add("verified", plan, result or result_of(assessment, with_diff=False), parity=parity)

    def _add(
        self,
        event: Event,
        plan: Plan,
        result: Result,
        on_disk: Files | None = None,
        extra: Mapping[Path, bytes] | None = None,
        parity: Parity | None = None,
    ) -> None:
        workspace = self.workspace
        record = build_record(
            event,
            plan.fix,
            result,
            plan.adapter,
            workspace.target,
            patch=plan.patch,
            previous=self._chain,
            signer=self._signer,
            command=self.options.command,
            parity=parity,
            scrubber_for=self._scrubber_for,
        )
        self._chain.add(record)
        files, outside = dict(plan.files), dict(extra or {})
        self._records.append(record)
        self._changed.append(plan.files)
        if workspace.records_folder:
            outside[workspace.records_folder.absolute() / record.name] = record.data
        elif not self._commits_records_apart:
            files[f"{RECORDS}/{record.name}"] = File(record.data)
        expected = {path: plan.tree.read(path) for path in plan.files} | dict(on_disk or {})
        commits = self.options.commit and files and event != "retired"
        request = commit_request(event, plan.fix, result, record, signoff=self.options.signoff) if commits else None
        self._results[len(self.steps)] = replace(result, record=record.name)
        self.steps.append(Step(files, expected, request, outside))

    @property
    def _commits_records_apart(self) -> bool:
        options, workspace = self.options, self.workspace
        return options.commit and (options.separate_record or workspace.config.separate_record)

    def write(self) -> list[Result]:
        """Returns the results with their commits, in the order in which they were added."""
        steps = list(self.steps)
        if self._commits_records_apart and self._records and not self.workspace.records_folder:
            labels = [record.fix for record in self._records]
            subject = (
                f"Add the record of {labels[0]}" if len(labels) == 1 else f"Add the records of {len(labels)} fixes"
            )
            steps.insert(max(self._results) + 1, self._records_step(subject, Step({}, {})))
        if site := self.workspace.target.site:
            steps += listing_steps(site, self._changed)
        commits = write(self.workspace.target, steps)
        self.workspace.forget_records()
        return [replace(result, commit=commits[index]) for index, result in self._results.items()]

    def write_as_one(self, message: str, also: Step | None = None) -> list[Result]:
        """For records that go with no code: one commit holds them all, and the files of `also`."""
        [commit] = write(self.workspace.target, [self._records_step(message, also or Step({}, {}))])
        self.workspace.forget_records()
        return [replace(result, commit=commit) for result in self._results.values()]

    def _records_step(self, message: str, also: Step) -> Step:
        workspace = self.workspace
        inside = {} if workspace.records_folder else {f"{RECORDS}/{one.name}": File(one.data) for one in self._records}
        outside = {path: data for step in self.steps if workspace.records_folder for path, data in step.outside.items()}
        commits = self.options.commit and (inside or also.files)
        request = records_commit(message, self._records, signoff=self.options.signoff) if commits else None
        return Step({**inside, **also.files}, also.expected, request, {**outside, **also.outside})

    def write_outside(self) -> list[Result]:
        """Stores records in the folder for them. The target is not involved, and may be read-only."""
        for path, data in (item for step in self.steps for item in step.outside.items()):
            put(path, File(data))
        return list(self._results.values())
