"""One audit of one fork."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from backport.decide.presence import Sighting, look_for
from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.model.fix import Fix
from backport.plan import plan_fix
from backport.provenance.findings import Audit, CarriedFix, Finding
from backport.provenance.integrity import Ledger, check_records, missing_records
from backport.provenance.signing import PublicKey
from backport.provenance.store import Record, carried, in_order, record_files
from backport.read.folders import shipped
from backport.result import Status


def audit(workspace: Workspace, keys: Sequence[PublicKey] = (), require_signed: bool = False) -> Audit:
    """With `keys`, every record must be signed by one of them."""
    ledger = check_records(record_files(workspace.tree, workspace.records_folder), keys, require_signed)
    findings = [*ledger.findings, *missing_records(ledger, workspace.target)]
    # A fix stays on the list while a trusted record says so, whatever the others say.
    applications = in_order({*carried(ledger.trusted), *carried(ledger.intact)})

    notes: list[str] = []
    patch_sets = {}
    for record in applications:
        if record.facts.fix.source == "patch-set":
            fix = _patch_set(workspace, record, notes)
            if fix and fix.digest == record.facts.fix.digest:
                patch_sets[record.name] = fix
                notes += _changed_adapter(workspace, record, fix)
            elif fix:
                findings.append(_changed_patch_set(record, fix))

    def planned(record: Record) -> Status | None:
        fix = patch_sets.get(record.name)
        return _planned(workspace, record, fix) if fix else None

    sightings = look_for(applications, ledger.trusted, workspace.tree, planned)
    results = [_carried(record, sightings[record.name], ledger) for record in applications]
    findings += [_lost(result) for result in results if result.status in ("removed", "unclear")]
    notes += _limits(workspace, ledger)
    return Audit(
        results=results, records=list(ledger.checked.values()), findings=findings, notes=list(dict.fromkeys(notes))
    )


def _patch_set(workspace: Workspace, record: Record, notes: list[str]) -> Fix | None:
    try:
        fix, why = workspace.library.find(f"{record.facts.fix.name}@{record.facts.fix.version}"), "is not here"
    except InputError as error:
        fix, why = None, f"cannot be used ({error.message})"
    if not fix:
        notes.append(f"{record.fix}: its patch set {why}, so it was checked by the diff in its record alone")
    return fix


def _planned(workspace: Workspace, record: Record, fix: Fix) -> Status | None:
    """Whoever removed a fix could also have added an adapter or a newer version that finds it anyway.

    So of what lies in the fork, only what the record pins by its digest has a say.
    """

    def is_forks_own(folder: Path | None) -> bool:
        if folder is None or any(folder.is_relative_to(shipped(name)) for name in ("patches", "fork_adapters")):
            return False
        return folder.resolve().is_relative_to(root)

    root, adapter, options = workspace.target.folder, workspace.adapter_for(fix), workspace.plan_options(fix)
    if adapter.digest != record.facts.adapter.digest and any(map(is_forks_own, adapter.folders)):
        return None
    versions = tuple(one for one in options.versions if one.digest == fix.digest or not is_forks_own(one.folder))
    return plan_fix(fix, workspace.tree, adapter, replace(options, versions=versions)).result.status


def _changed_adapter(workspace: Workspace, record: Record, fix: Fix) -> list[str]:
    """Adapters have no versions and improve with the tool, so this is no finding."""
    used, now = record.facts.adapter, workspace.adapter_for(fix)
    is_changed = used.name == now.name and used.digest != now.digest
    return [f"the adapter {now.name} has changed since a fix was applied with it"] if is_changed else []


def _changed_patch_set(record: Record, fix: Fix) -> Finding:
    return Finding(
        kind="changed-patch-set",
        message=f"the patch set has the digest {fix.digest[:12]}, and was {record.facts.fix.digest[:12]} when applied",
        record=record.name,
        fix=record.fix,
        hint="A version must not change once it is used. Restore it, and put the change in the next version.",
    )


def _carried(record: Record, sighting: Sighting, ledger: Ledger) -> CarriedFix:
    result = record.facts.result
    return CarriedFix(
        fix=record.fix,
        status=sighting.status,
        reason=sighting.reason,
        edited=sighting.edited,
        title=record.facts.fix.title,
        origin=record.origin,
        method=result.method,
        proof=result.proof,
        needs_review=result.needs_review,
        forced=result.forced,
        record=record.name,
        signature=ledger.checked[record.name].signature,
    )


def _lost(result: CarriedFix) -> Finding:
    return Finding(
        kind="removed-fix" if result.status == "removed" else "altered-fix",
        message=result.reason,
        record=result.record,
        fix=result.fix,
        hint="Put the fix back with `backport apply`, or record that it is gone with `backport revert`.",
    )


def _limits(workspace: Workspace, ledger: Ledger) -> list[str]:
    notes = []
    if any(record.signature == "unchecked" for record in ledger.checked.values()):
        notes.append("no --key was given, so nothing shows who made the signatures")
    git = workspace.target.git
    if git and git.text("rev-parse", "--is-shallow-repository") == "true":
        notes.append("this clone is shallow, so older commits were not searched: run `git fetch --unshallow`")
    return notes
