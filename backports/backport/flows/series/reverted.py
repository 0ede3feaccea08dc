"""Says whether upstream has taken a fix back for good."""

from __future__ import annotations

import re
from dataclasses import replace

from backport.decide.assessment import Assessment
from backport.decide.gather import assess
from backport.errors import BackportError
from backport.history.reader import Reader
from backport.history.syncs import is_ancestor
from backport.model.adapter import NO_ADAPTER
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.plan.model import PlanOptions
from backport.read.trees import GitTree

_PULL_REQUEST_NUMBERS = re.compile(r"(\s*\(#\d+\))+$")
_REVERT = re.compile(r"\brevert", re.IGNORECASE)


def with_revert(assessment: Assessment, reader: Reader, tip: str | None) -> Assessment:
    """Adds the follow-up that reverts the fix on upstream's main line, unless the fix landed again after that."""
    reverts = [later for later in assessment.evidence.follow_ups if later.kind == "reverts"]
    for revert in reversed(reverts) if assessment.can_write else ():
        if tip is None or (
            is_ancestor(reader, revert.commit, tip) and not _landed_again(assessment.fix, revert.commit, reader, tip)
        ):
            return assessment.with_evidence(replace(assessment.evidence, reverted_by=revert))
    return assessment


def _landed_again(fix: Fix, revert: str, reader: Reader, tip: str) -> bool:
    """By a commit that reverts the revert or has the fix's title, or because upstream's code has the fix today."""
    title = _PULL_REQUEST_NUMBERS.sub("", fix.spec.title)
    for commit in reader.commits("--ancestry-path", revisions=[tip, f"^{revert}"]):
        reverts_in_subject = len(_REVERT.findall(commit.subject)) - len(_REVERT.findall(title))
        if f"reverts commit {revert}" in commit.message or (title in commit.subject and reverts_in_subject % 2 == 0):
            return True
    try:
        return assess(fix, GitTree(reader.git, tip), NO_ADAPTER, PlanOptions(), Policy()).decision.is_present
    except BackportError:  # The clone lacks one of the files.
        return False
