"""Says whether upstream has taken a fix back for good."""

from __future__ import annotations

import re
from contextlib import suppress

from backport.decide.assessment import Assessment
from backport.decide.gather import assess
from backport.errors import BackportError
from backport.history.reader import Reader
from backport.history.syncs import is_ancestor
from backport.model.adapter import NO_ADAPTER
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.values import replace
from backport.plan.model import PlanOptions
from backport.read.trees import GitTree

_PULL_REQUEST_NUMBERS = re.compile(r"(\s*\(#\d+\))+$")
_REVERT = re.compile(r"\brevert", re.IGNORECASE)


def with_revert(assessment: Assessment, reader: Reader, tip: str | None) -> Assessment:
    """Adds the follow-up that reverts the fix on upstream's main line, unless the fix landed again after that."""
    reverts = [later for later in assessment.evidence.follow_ups if later.kind == "reverts"]
    for revert in () if assessment.decision.is_settled else reversed(reverts):
        if tip is None or (
            is_ancestor(reader, revert.commit, tip) and not _landed_again(assessment.fix, revert.commit, reader, tip)
        ):
            return assessment.with_evidence(replace(assessment.evidence, reverted_by=revert))
    return assessment


def _landed_again(fix: Fix, revert: str, reader: Reader, tip: str) -> bool:
    """Upstream's code decides. Where it has moved on too far, a revert of the revert or the fix's title does."""
    with suppress(BackportError):  # The clone may lack one of the files.
        today = assess(fix, GitTree(reader.git, tip), NO_ADAPTER, PlanOptions(), Policy(force=True)).decision
        if today.is_present:
            return True
        if today.lacks_fix and today.method == "exact":
            return False
    title = _PULL_REQUEST_NUMBERS.sub("", fix.spec.title)
    for commit in reader.commits("--topo-order", "--ancestry-path", revisions=[tip, f"^{revert}"]):
        if title in commit.subject:  # The latest word on it counts.
            return (len(_REVERT.findall(commit.subject)) - len(_REVERT.findall(title))) % 2 == 0
        if f"reverts commit {revert}" in commit.message:
            return True
    return False
