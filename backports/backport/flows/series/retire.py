"""Ends the carried fixes that a sync or an upgrade has brought in. It writes records, and leaves the code alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import InputError
from backport.flows import pending, planning
from backport.flows.config_edits import config_step, without_series_entries
from backport.flows.landing import Landing
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.workspace import Workspace
from backport.model.steps import Step
from backport.provenance.store import Record
from backport.result import Result
from backport.write.transaction import preflight


class Retirement(Struct, frozen=True):
    """`kept` are the fixes that the fork still has to carry, each with the reason."""

    retired: list[Result]
    kept: list[Result]


def retire(
    workspace: Workspace, names: Sequence[str], options: ApplyOptions, progress: Callable[[str], None]
) -> Retirement:
    """Without names, it looks at every fix that the fork carries."""
    with lock_and_recover(workspace, progress, dry_run=options.dry_run):
        pending.refuse_if_waiting(workspace)
        records = [_record_named(workspace, name) for name in names] or workspace.carried.standing
        assessed = {record: _assess(workspace, record) for record in records}
        done = {record: one for record, one in assessed.items() if one.evidence.is_synced}
        kept = [
            result_of(_with_why_kept(one), with_diff=False) for record, one in assessed.items() if record not in done
        ]
        if options.dry_run or not done:
            return Retirement([result_of(one) for one in done.values()], kept)
        config = _config_without(workspace, list(done))
        preflight(workspace.target, config.files, options.commit)
        landing = Landing(workspace, options)
        for record, assessment in done.items():
            landing.add_retired(assessment, record)
        return Retirement(landing.write_as_one(_message(list(done)), config), kept)


def retirable(workspace: Workspace) -> list[Result]:
    """The carried fixes that `retire` would end."""
    assessed = (_assess(workspace, record) for record in workspace.carried.standing)
    return [result_of(assessment) for assessment in assessed if assessment.evidence.is_synced]


def _record_named(workspace: Workspace, name: str) -> Record:
    if record := workspace.record_named(name):
        return record
    raise InputError(f"the fork carries no fix `{name}`", hint="`backport audit` lists what it carries.")


def _assess(workspace: Workspace, record: Record) -> Assessment:
    fix = workspace.library.find(record.fix) if record.facts.fix.source == "patch-set" else None
    if fix is None or fix.digest != record.facts.fix.digest:
        fix = workspace.carried.as_fix(record)
    assessment = planning.assess_with_history(workspace, fix, workspace.tree)
    return planning.with_absorption(workspace, assessment).untested("`retire` runs no test")


def _with_why_kept(assessment: Assessment) -> Assessment:
    if not assessment.decision.is_present:
        return assessment
    if commit := assessment.evidence.absorbed_by:
        return assessment.with_remark(f"upstream has it as of {commit[:12]}, and the fork has not synced past that")
    return assessment.with_remark("nothing shows that upstream's code brought it in")


def _config_without(workspace: Workspace, records: Sequence[Record]) -> Step:
    """The step that takes these fixes out of the series. It is empty if the series names none of them."""
    identities = {record.identity for record in records}
    named = {name: workspace.record_named(name, workspace.config_folder) for name in workspace.config.series}
    entries = {name for name, record in named.items() if record and record.identity in identities}
    return config_step(workspace, lambda data: without_series_entries(data, entries)) if entries else Step({}, {})


def _message(records: Sequence[Record]) -> str:
    subject = f"Retire {records[0].fix}" if len(records) == 1 else f"Retire {len(records)} backports"
    return f"{subject}\n\nUpstream's own code has brought {'it' if len(records) == 1 else 'them'} in."
