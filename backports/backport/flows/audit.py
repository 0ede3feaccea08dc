"""One audit of one fork."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from backport.decide.assessment import Assessment
from backport.decide.gather import assess_recorded
from backport.decide.results import audit_word
from backport.errors import InputError
from backport.flows.copies import with_faulty_copies
from backport.flows.series.synced import with_descent
from backport.flows.workspace import Workspace
from backport.model.adapter import NO_ADAPTER
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.selection import code_among
from backport.model.tree import Tree
from backport.model.values import replace
from backport.plan.model import PlanOptions
from backport.provenance.carried import CarriedFixes
from backport.provenance.findings import Audit, CarriedFix, Finding
from backport.provenance.integrity import Ledger, check_records, missing_records
from backport.provenance.signing import PublicKey
from backport.provenance.store import Record, carried, in_order, record_files
from backport.read.fixes import fix_from_changes
from backport.read.folders import shipped

_HINTS = {
    "removed": "Put the fix back with `backport apply`, or record that it is gone with `backport revert`.",
    "unclear": "If upstream reworked it, pass --from REPO. Otherwise `backport apply` or `backport revert` it.",
}


def audit(
    workspace: Workspace, keys: Sequence[PublicKey] = (), require_signed: bool = False, tree: Tree | None = None
) -> Audit:
    """With `keys`, every record must be signed by one of them. The code is the fork's, unless `tree` is given."""
    workspace.trusts_configured_upstream = False  # The fork's backport.yaml could name any repository.
    ledger = check_records(record_files(workspace.tree, workspace.records_folder), keys, require_signed)
    findings = [*ledger.findings, *missing_records(ledger, workspace.target)]
    # A fix stays on the list while a trusted record says so, whatever the others say.
    trusted = CarriedFixes(ledger.trusted, workspace.target.git, workspace.target.site)
    applications = in_order({*trusted.standing, *trusted.retired, *carried(ledger.intact)})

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

    results = [
        _carried(
            record,
            _assess(workspace, record, patch_sets.get(record.name), trusted, tree or workspace.tree),
            trusted,
            ledger,
        )
        for record in applications
    ]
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


def _assess(
    workspace: Workspace, record: Record, patch_set: Fix | None, trusted: CarriedFixes, tree: Tree
) -> Assessment:
    """By the rules of every other command, on less evidence.

    Whoever removed a fix could also have added an adapter or a newer version that finds it anyway. So of what lies in
    the fork, only what the record pins by its digest has a say.
    """

    def is_forks_own(folder: Path | None) -> bool:
        if folder is None or any(folder.is_relative_to(shipped(name)) for name in ("patches", "fork_adapters")):
            return False
        return folder.resolve().is_relative_to(workspace.target.folder)

    fix, adapter, options = _recorded_fix(record, trusted), NO_ADAPTER, PlanOptions()
    if patch_set:
        its_adapter = workspace.adapter_for(patch_set)
        is_pinned = its_adapter.digest == record.facts.adapter.digest or not any(map(is_forks_own, its_adapter.folders))
        if is_pinned and patch_set.spec.engine in (None, *its_adapter.lineage):
            fix, adapter, options = patch_set, its_adapter, workspace.plan_options(patch_set)
            versions = tuple(
                one for one in options.versions if one.digest == fix.digest or not is_forks_own(one.folder)
            )
            options = replace(options, versions=versions, exclude=tuple(trusted.left_out(record)))
    assessment = assess_recorded(fix, tree, adapter, options, Policy(force=True), record, trusted)
    return with_faulty_copies(workspace, with_descent(workspace, assessment, record))


def _recorded_fix(record: Record, trusted: CarriedFixes) -> Fix:
    try:
        return trusted.as_fix(record)
    except InputError:  # Its diff cannot be read, which the search for it then reports.
        return fix_from_changes([], record.fix)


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


def _carried(record: Record, assessment: Assessment, trusted: CarriedFixes, ledger: Ledger) -> CarriedFix:
    result, decision, seen = record.facts.result, assessment.decision, assessment.evidence.record
    assert seen
    retirement, descent = trusted.retirements.get(record.name), assessment.evidence.descent
    reworked_by = dict(descent.reworked_by) if descent and decision.is_present else {}
    return CarriedFix(
        fix=record.fix,
        status=audit_word(assessment),
        reason=decision.reason or decision.problems[0].message,
        edited=list(seen.edited),
        title=record.facts.fix.title,
        origin=record.origin,
        method=result.method,
        proof=result.proof,
        needs_review=result.needs_review and not retirement,
        forced=result.forced and not retirement,
        record=record.name,
        signature=ledger.checked[record.name].signature,
        partial=bool(code_among(seen.left_out)),
        left_out=list(seen.left_out),
        faulty_copies=list(assessment.evidence.faulty_copies),
        reworked_by=(retirement.facts.result.reworked_by if retirement else {}) | reworked_by,
        retired_by=retirement.name if retirement else None,
        is_in_code=decision.is_present,
    )


def _lost(result: CarriedFix) -> Finding:
    return Finding(
        kind="removed-fix" if result.status == "removed" else "altered-fix",
        message=result.reason,
        record=result.record,
        fix=result.fix,
        hint=_HINTS[result.status],
    )


def _limits(workspace: Workspace, ledger: Ledger) -> list[str]:
    notes = []
    if any(record.signature == "unchecked" for record in ledger.checked.values()):
        notes.append("no --key was given, so nothing shows who made the signatures")
    git = workspace.target.git
    if git and git.text("rev-parse", "--is-shallow-repository") == "true":
        notes.append("this clone is shallow, so older commits were not searched: run `git fetch --unshallow`")
    return notes
