"""Says whether upstream has a carried fix by now, so that the fork can retire it at its next sync."""

from __future__ import annotations

from collections import Counter

from backport.decide.gather import assess
from backport.history.edits import edits_of
from backport.history.followups import follow_ups
from backport.history.ledger import Ledger
from backport.history.lineage import upstream_tip
from backport.history.reader import Reader
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.plan.model import PlanOptions
from backport.read.adapters import choose_adapter
from backport.read.target import Target
from backport.read.trees import GitTree
from backport.system.git import Git

_MOST_COMMITS = 5000


def absorbed_by(fix: Fix, upstream: Git, target: Target) -> str | None:
    """The commit that brought the fix, or upstream's tip if it has the code and no one commit can be named."""
    reader = Reader(upstream)
    tip = upstream_tip(reader, target)
    if tip is None:
        return None
    tree = GitTree(upstream, tip)
    decision = assess(fix, tree, choose_adapter(tree), PlanOptions(), Policy(force=True)).decision
    if decision.is_present:
        return _landed_as(fix, reader, tip) or _written_by(fix, reader, tip) or tip
    if decision.lacks_fix:
        return None
    # Upstream's code has moved on, so only its history can tell.
    landed = _landed_as(fix, reader, tip)
    is_reverted = landed and any(later.kind == "reverts" for later in follow_ups(fix, reader))
    return None if is_reverted or reader.ran_out else landed


def _landed_as(fix: Fix, reader: Reader, tip: str) -> str | None:
    """The fix's own commit if the tip descends from it, or else the commit that merged its pull request."""
    names = [*(commit.id for commit in reversed(fix.spec.commits)), fix.spec.origin.commit]
    for commit in reader.known([name for name in names if name])[:1]:
        if reader.run("merge-base", "--is-ancestor", commit, tip).code == 0:
            return commit
    number = fix.spec.origin.pull_request
    naming = reader.commits("--fixed-strings", f"--grep=#{number}", revisions=[tip]) if number else []
    return next((commit.id for commit in naming if commit.pull_request == number), None)


def _written_by(fix: Fix, reader: Reader, tip: str) -> str | None:
    edits = [edit for change in fix.changes for edit in edits_of(change)]
    if not edits:
        return None
    ledger = Ledger(reader, reader.lines("rev-list", f"--max-count={_MOST_COMMITS}", tip))
    ledger.load(edit.path for edit in edits)
    votes: Counter[str] = Counter()
    for edit in edits:
        history = list(ledger.before(edit.path))
        for line, count in edit.balance.items():
            votes.update([other.commit.id for other in history if other.balance[line] * count > 0][:1])
    return votes.most_common(1)[0][0] if votes else None
