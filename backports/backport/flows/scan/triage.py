"""Decides one commit of a scan."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec import Struct

from backport.decide.gather import with_history
from backport.decide.status import Decision, decide
from backport.errors import BackportError
from backport.flows.scan.entry import Entry
from backport.flows.scan.overlap import fork_changed
from backport.flows.scan.reads import Content, Reads, WatchedTree
from backport.flows.scan.span import Span
from backport.flows.series.reverted import with_revert
from backport.flows.series.synced import syncs_of, with_descent_from
from backport.flows.workspace import Workspace
from backport.history.edits import Commit
from backport.history.explain import Past
from backport.history.followups import Mentions, find_follow_ups
from backport.history.ledger import Ledger
from backport.history.reader import Reader
from backport.model.evidence import FixEvidence, MergeEvidence
from backport.model.roles import is_product, is_test
from backport.model.selection import Selection
from backport.model.values import replace
from backport.read.commits import changed_files, fix_of_commit
from backport.read.trees import GitTree
from backport.result import FollowUp, Problem
from backport.syntax.languages import PYTHON

_BATCH = 200
_FIXES_IN_A_BATCH = 25
_FIXES_WORTH_AN_INDEX = 64
_FIXES_THAT_SHARE_PARSED_HISTORY = 24
_MOST_PROBLEMS = 20


class Triaged(Struct):
    """`tip` is the commit up to which follow-ups were looked for. An answer without `reads` is not to be kept."""

    entry: Entry
    reads: Reads | None
    tip: str = ""


class Triage:
    """Holds the history that the fork lacks, read once for all commits."""

    def __init__(
        self, workspace: Workspace, reader: Reader, span: Span, content: Content, fixes: Sequence[str], workers: int
    ) -> None:
        self.workspace = workspace
        self.reader = reader
        self.span = span
        self.content = content
        self._decided = itertools.count(1)
        self.original = GitTree(reader.git, span.fork_point) if span.fork_point else None
        commits = span.lacking.commits
        self.ledger = Ledger(reader, commits)
        with ThreadPoolExecutor(workers) as pool:
            batches = pool.map(reader.edits, _in_batches(commits, _BATCH))
            changed = pool.map(partial(changed_files, reader.git), _in_batches(fixes, _FIXES_IN_A_BATCH))
            if len(fixes) > _FIXES_WORTH_AN_INDEX:  # While git works, and before each worker would do it.
                workspace.target.tree.searcher(PYTHON.suffixes).index()
            self.ledger.fill(edit for batch in batches for edit in batch)
            self.changed = {commit: files for batch in changed for commit, files in batch.items()}
        self.mentions = Mentions(reader.commits("--no-walk=unsorted", revisions=commits))
        # A squashed sync leaves no shared history, so the files say how far the fork has come.
        syncs = replace(syncs_of(workspace, workspace.adapter), reader=reader)
        syncs.tip = span.tip
        self.synced_to = syncs.likest_since(commits[-1]) if commits else None

    def main_file(self, commit: Commit) -> str:
        """Commits that are decided in this order find the fork's files still parsed."""
        edits = [edit for edit in self.ledger.whole(commit.id) if is_product(edit.path)]
        return max(edits, key=lambda edit: len(edit.text)).path if edits else ""

    def decide(self, commit: Commit, earlier: Triaged | None) -> Triaged:
        """Of an earlier answer that still holds, only the follow-ups are renewed."""
        self.reader.allow()
        follow_ups = find_follow_ups([commit], self.ledger.whole(commit.id), self.mentions, self.ledger)
        may_be_reverted = any(later.kind == "reverts" for later in follow_ups)
        found = earlier if earlier and not may_be_reverted else self._plan(commit, follow_ups)
        if next(self._decided) % _FIXES_THAT_SHARE_PARSED_HISTORY == 0:
            self.ledger.forget_parses()
        entry = replace(found.entry, follow_ups=[] if found.entry.status == "not-affected" else follow_ups)
        return Triaged(entry, found.reads, self.span.tip)

    def _plan(self, commit: Commit, follow_ups: list[FollowUp]) -> Triaged:
        workspace, tree = self.workspace, WatchedTree(self.workspace.tree)
        try:
            takes = Selection(workspace.options.include, workspace.options.exclude).takes
            fix = fix_of_commit(self.reader.git, commit.id, takes, self.changed.get(commit.id))
            assessment = workspace.assess(fix, tree)
            if not assessment.decision.is_settled and self.synced_to and self._is_synced(commit):
                assessment = with_descent_from(assessment, [commit.id], self.synced_to, self.reader)
            assessment = with_history(assessment, Past(self.ledger, self.span.lacking, commit.id))
            assessment = assessment.with_evidence(replace(assessment.evidence, follow_ups=follow_ups))
            assessment = with_revert(assessment, self.reader, self.span.tip)
            changed = fork_changed(assessment.plan, self.original) if self.original else []
        except BackportError as error:
            problem = Problem(kind="unreadable", message=error.message, path=error.where, hint=error.hint)
            unread = decide(FixEvidence(MergeEvidence(conflicts=[problem])), workspace.policy)
            return Triaged(_entry(commit, unread), None)
        if isinstance(upstream_tree := fix.changes[0].tree, GitTree):
            upstream_tree.forget()  # A search may have read all of it, and the plan may outlive this call.
        decision = assessment.decision
        files = [file.path for change in fix.changes for file in change.files]
        entry = replace(
            _entry(commit, decision),
            files=[path for path in files if path not in decision.left_out],
            has_test=any(map(is_test, (*files, *decision.left_out))),
            prerequisites=[] if decision.is_settled else self._oldest_first(decision.problems),
            fork_changed=[] if decision.is_present else changed,
        )
        return Triaged(entry, self.content.noted(tree))

    def _is_synced(self, commit: Commit) -> bool:
        age = self.ledger.age
        return self.synced_to in age and age[commit.id] >= age[self.synced_to or ""]

    def _oldest_first(self, problems: Sequence[Problem]) -> list[str]:
        likeliest = {problem.commits[0] for problem in problems if problem.commits}
        return sorted(likeliest, key=lambda commit: -self.ledger.age.get(commit, 0))


def _in_batches(commits: Sequence[str], size: int) -> list[Sequence[str]]:
    return [commits[start : start + size] for start in range(0, len(commits), size)]


def _entry(commit: Commit, decision: Decision) -> Entry:
    return Entry(
        fix=commit.id[:12],
        upstream=commit.id,
        title=commit.title,
        status=decision.status,
        method=decision.method,
        reason=decision.reason,
        needs_review=decision.needs_review,
        partial=decision.is_partial,
        problems=[replace(p, upstream_diff=None, fork_code=None) for p in decision.problems[:_MOST_PROBLEMS]],
    )
