"""Searches for a small ordered set of upstream commits after which a fix lands."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field

from backport.decide.assessment import Assessment
from backport.decide.gather import assess, with_causes
from backport.errors import BackportError
from backport.history.explain import Past, past_of
from backport.history.reader import WORK_FOR_A_FIX, Reader
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.roles import is_product
from backport.model.tree import Tree
from backport.model.values import replace
from backport.plan.model import Plan, PlanOptions
from backport.read.commits import fix_from_git
from backport.read.target import Target
from backport.system.git import Git

MOST_SETS = 60
MOST_FILES = 100
_WORK = 10 * WORK_FOR_A_FIX
_BRANCHES = 3


def find_prerequisites(plan: Plan, upstream: Git, target: Target, options: PlanOptions, limit: int) -> list[Fix] | None:
    """At most `limit` commits, oldest first, or None if the search ends without a set that works.

    Each set is tried in memory. Where a commit stops, its likeliest causes each make a larger set to try.
    """
    reader = Reader(upstream, _WORK)
    past = past_of(plan, reader, target)
    search = _Search(plan, upstream, past, replace(options, include=()))
    queue: list[tuple[float, tuple[str, ...]]] = [(0, ())]
    seen: set[tuple[str, ...]] = {()}
    for _ in range(MOST_SETS):
        if not queue or reader.ran_out:
            break
        cost, commits = heapq.heappop(queue)
        stop = search.first_stop(commits, options)
        if stop is None:
            return search.trimmed(commits, options)
        wanted = search.wanted(*stop, commits)
        for rank, cause in enumerate(wanted[:_BRANCHES] if len(commits) < limit else ()):
            larger = tuple(sorted((*commits, cause), key=lambda commit: -past.ledger.age[commit]))
            if larger not in seen:
                seen.add(larger)
                heapq.heappush(queue, (cost + 0.1 + rank, larger))
    return None


@dataclass
class _Search:
    plan: Plan
    upstream: Git
    past: Past
    options: PlanOptions
    steps: dict[tuple[str, ...], Assessment | None] = field(default_factory=dict)

    def first_stop(self, commits: tuple[str, ...], options: PlanOptions) -> tuple[Assessment | None, str | None] | None:
        """What does not land, and its commit unless that is the fix. None if everything lands."""
        tree = self.plan.tree
        for count, commit in enumerate(commits, 1):
            if commits[:count] not in self.steps:
                self.steps[commits[:count]] = self._try_commit(commit, tree)
            step = self.steps[commits[:count]]
            if step is None or not _lands(step):
                return step, commit
            tree = step.plan.after
        final = self._assess(self.plan.fix, tree, options) if commits else Assessment.of(self.plan, Policy())
        return None if final.can_write else (final, None)

    def wanted(self, stopped: Assessment | None, commit: str | None, have: tuple[str, ...]) -> list[str]:
        """The commits that might get past a stop, likeliest first."""
        if stopped is None:
            return []
        problems = with_causes(stopped, replace(self.past, commit=commit)).decision.problems
        columns = [[cause for cause in problem.commits if cause not in have] for problem in problems]
        ranked = sorted((rank, index, cause) for index, row in enumerate(columns) for rank, cause in enumerate(row))
        return list(dict.fromkeys(cause for *_, cause in ranked))

    def trimmed(self, commits: tuple[str, ...], options: PlanOptions) -> list[Fix]:
        """Without the commits that turn out not to be needed."""
        for commit in commits:
            fewer = tuple(other for other in commits if other != commit)
            if self.first_stop(fewer, options) is None:
                commits = fewer
        steps = (self.steps[commits[:count]] for count in range(1, len(commits) + 1))
        return [step.fix for step in steps if step and step.can_write]

    def _try_commit(self, commit: str, tree: Tree) -> Assessment | None:
        """A prerequisite's source goes in whole or not at all. Its tests and docs stay out if they do not merge."""
        names = ("diff-tree", "-r", "--name-only", "--no-commit-id", "--no-renames", commit)
        if len(self.past.ledger.reader.lines(*names)) > MOST_FILES:
            return None
        try:
            whole = self._assess(fix_from_git(self.upstream, commit), tree, self.options)
            if _lands(whole) or all(is_product(problem.path or "") for problem in whole.decision.problems):
                return whole
            return self._assess(fix_from_git(self.upstream, commit, is_product), tree, self.options)
        except BackportError:  # A submodule, a file over the limit or a missing blob rules this commit out.
            return None

    def _assess(self, fix: Fix, tree: Tree, options: PlanOptions) -> Assessment:
        return assess(fix, tree, self.plan.adapter, options, Policy())


def _lands(assessment: Assessment) -> bool:
    return assessment.can_write or assessment.decision.is_present
