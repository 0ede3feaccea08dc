"""Writes plans to the target, each with its record and its commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from backport.flows.options import ApplyOptions
from backport.flows.planning import patch_of
from backport.flows.workspace import Workspace
from backport.formats.record import Event
from backport.model.steps import Step
from backport.model.tree import File, Files
from backport.plan import Plan
from backport.provenance.build import build_record
from backport.provenance.chain import Chain
from backport.provenance.message import commit_request
from backport.provenance.signing import load_signer
from backport.provenance.store import RECORDS
from backport.result import Result
from backport.system.disk import put
from backport.write.transaction import write


@dataclass
class Landing:
    """Collects steps, which are then written together or not at all. A faulty key is refused from the start."""

    workspace: Workspace
    options: ApplyOptions
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._signer = load_signer(Path(self.options.key)) if self.options.key else None
        self.results: dict[int, Result] = {}

    def add(
        self, plan: Plan, event: Event, *, on_disk: Files | None = None, extra: Mapping[Path, bytes] | None = None
    ) -> None:
        """`on_disk` is what the work tree holds of the plan's files already, and `extra` goes outside the fork."""
        workspace, result = self.workspace, plan.result
        if not self.results:
            self._chain = Chain(workspace.records())
        if event != "verified":
            result = structs.replace(result, status="reverted" if event == "reverted" else "applied")
        record = build_record(
            event,
            plan.fix,
            result,
            plan.adapter,
            workspace.target,
            patch=patch_of(plan),
            previous=self._chain,
            signer=self._signer,
            command=self.options.command,
        )
        self._chain.add(record)
        files, outside = dict(plan.files), dict(extra or {})
        if workspace.records_folder:
            outside[workspace.records_folder.absolute() / record.name] = record.data
        else:
            files[f"{RECORDS}/{record.name}"] = File(record.data)
        expected = {path: plan.tree.read(path) for path in plan.files} | dict(on_disk or {})
        commits = self.options.commit and files
        request = commit_request(event, plan.fix, result, record, signoff=self.options.signoff) if commits else None
        self.results[len(self.steps)] = structs.replace(result, record=record.name)
        self.steps.append(Step(files, expected, request, outside))

    def add_applied(
        self, plan: Plan, *, on_disk: Files | None = None, extra: Mapping[Path, bytes] | None = None
    ) -> None:
        self.add(plan, "upgraded" if plan.result.upgrades else "applied", on_disk=on_disk, extra=extra)

    def write(self) -> list[Result]:
        """The results of the plans, in the order in which they were added."""
        commits = write(self.workspace.target, self.steps)
        self.workspace.forget_records()
        return [structs.replace(result, commit=commits[index]) for index, result in self.results.items()]


def with_results(plans: Sequence[Plan], landed: Sequence[Result]) -> list[Plan]:
    results = iter(landed)
    return [replace(plan, result=next(results)) if plan.can_write else plan for plan in plans]


def keep_evidence(workspace: Workspace, plans: Sequence[Plan], options: ApplyOptions) -> list[Result]:
    """Records verifications in the folder for records. The target is not involved, and may be read-only."""
    landing = Landing(workspace, options)
    for plan in plans:
        landing.add(replace(plan, files={}), "verified")
    for path, data in (item for step in landing.steps for item in step.outside.items()):
        put(path, File(data))
    return list(landing.results.values())
