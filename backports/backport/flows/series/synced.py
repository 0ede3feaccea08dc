"""Gathers what upstream's history says of a fix that may have come in with a sync or an upgrade."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backport.decide.assessment import Assessment
from backport.history.descent import follow_fix, may_descend
from backport.history.ledger import Ledger
from backport.history.lineage import Contents
from backport.history.reader import Reader
from backport.history.syncs import Syncs, merged_upstream
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.values import replace

if TYPE_CHECKING:
    from backport.flows.workspace import Workspace
    from backport.provenance.store import Record

_MOST_COMMITS = 50


def syncs_of(workspace: Workspace, adapter: Adapter) -> Syncs:
    """A file that is as one of our records left it shows no sync, even where upstream has the same."""
    records = [record for record in workspace.records() if not _was_replaced(workspace, record)]
    written = {(file.path, file.after) for record in records for file in record.facts.result.files}
    ours = {path for path, digest in written if (file := workspace.tree.read(path)) and file.sha256 == digest}
    return Syncs(Reader(workspace.upstream), workspace.target, Contents(workspace.tree, adapter, ignored=ours))


def _was_replaced(workspace: Workspace, record: Record) -> bool:
    reinstall = workspace.carried.reinstall_since(record)
    return reinstall is not None and reinstall.is_whole


def upstream_commits(fix: Fix, record: Record | None, reader: Reader) -> list[str]:
    """The fix's commits, oldest first, if this repository has them all."""
    names = [commit.id for commit in fix.spec.commits if commit.id] or list(record.origin.commits if record else ())
    names = names or list(filter(None, [fix.spec.origin.commit]))
    known = reader.known(names) if len(names) <= _MOST_COMMITS else []
    return known if len(known) == len(names) else []


def with_descent(workspace: Workspace, assessment: Assessment, record: Record | None) -> Assessment:
    """For a fix that the merge does not find. Without upstream, the fork's own merges of it may still tell."""
    if assessment.decision.is_settled or assessment.fix.spec.edits:
        return assessment
    found = _in_upstream(workspace, assessment, record) if workspace.has_upstream else None
    if record and not found:
        found = _in_fork(workspace, assessment, record)
    return with_descent_from(assessment, *found) if found else assessment


def with_descent_from(assessment: Assessment, commits: list[str], base: str, reader: Reader) -> Assessment:
    """With what became of the fix's commits by upstream's commit `base`, if the fork has that."""
    plan = assessment.plan
    descent = follow_fix(commits, base, reader, plan.tree, plan.adapter, plan.found.left_out)
    return assessment.with_evidence(replace(assessment.evidence, descent=descent))


def _in_upstream(
    workspace: Workspace, assessment: Assessment, record: Record | None
) -> tuple[list[str], str, Reader] | None:
    plan = assessment.plan
    syncs = workspace.syncs(plan.adapter)
    reader = syncs.reader
    commits = upstream_commits(plan.fix, record, reader)
    if not commits or syncs.tip is None:
        return None
    base = syncs.by_ancestry(commits[-1])
    later = reader.lines("rev-list", "--topo-order", syncs.tip, f"^{base or commits[-1]}")
    if later and may_descend(reader.edits(commits), Ledger(reader, later), plan.tree, plan.adapter, None):
        base = syncs.by_content(base or commits[-1]) or base  # A squashed sync may have followed a merge.
    return (commits, base, reader) if base else None


def _in_fork(workspace: Workspace, assessment: Assessment, record: Record) -> tuple[list[str], str, Reader] | None:
    target = workspace.target
    if target.git is None or target.head is None or target.prefix:
        return None
    reader = Reader(target.git.offline())
    commits = upstream_commits(assessment.fix, record, reader)
    base = commits and merged_upstream(reader, target.head, commits[-1], record.name)
    return (commits, base, reader) if base else None


def brought_in_by(workspace: Workspace, assessment: Assessment, record: Record) -> str | None:
    """Returns upstream's commit for a carried fix, if the fork has since taken in upstream's code from after it."""
    found = _last_sync(workspace, assessment, record)
    if found is None:
        return None
    commits, base, reader = found
    if assessment.decision.is_partial:  # What was left out has to have come in too.
        whole = follow_fix(commits, base, reader, assessment.plan.tree, assessment.plan.adapter, ())
        return commits[-1] if whole and not whole.is_taken_back else None
    return commits[-1]


def _last_sync(workspace: Workspace, assessment: Assessment, record: Record) -> tuple[list[str], str, Reader] | None:
    if not workspace.has_upstream:
        return _in_fork(workspace, assessment, record)
    syncs = workspace.syncs(assessment.plan.adapter)
    absorbed_by = assessment.evidence.absorbed_by
    for commits in filter(
        None, [upstream_commits(assessment.fix, record, syncs.reader), absorbed_by and [absorbed_by]]
    ):
        if base := syncs.by_ancestry(commits[-1]):
            return list(commits), base, syncs.reader
        if (base := syncs.by_content(commits[-1])) and syncs.has_caught_up_with(base):
            return list(commits), base, syncs.reader
    return None
