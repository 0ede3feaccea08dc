"""Searches for a small ordered set of upstream commits after which a fix lands."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field, replace

from backport.errors import BackportError
from backport.history.explain import Past, explain_from, past_of
from backport.history.reader import Reader
from backport.model.fix import Fix
from backport.model.roles import is_product
from backport.model.tree import Tree
from backport.plan import Plan, PlanOptions, plan_fix
from backport.read.commits import fix_from_git
from backport.read.target import Target
from backport.result import Result
from backport.system.git import Git

SECONDS = 60.0
MOST_SETS = 60
MOST_FILES = 100
_LANDS = ("applies", "present")
_BRANCHES = 3


def find_prerequisites(plan: Plan, upstream: Git, target: Target, options: PlanOptions, limit: int) -> list[Fix] | None:
    """At most `limit` commits, oldest first, or None if the search ends without a set that works.

    Each set is tried in memory. Where a commit stops, its likeliest causes each make a larger set to try.
    """
    reader = Reader(upstream, SECONDS)
    past = past_of(plan, reader, target)
    if past is None:
        return None
    search = _Search(plan, upstream, past, replace(options, include=(), force=False))
    queue: list[tuple[float, tuple[str, ...]]] = [(0, ())]
    seen: set[tuple[str, ...]] = {()}
    for _ in range(MOST_SETS):
        if not queue or reader.expired:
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
    plans: dict[tuple[str, ...], Plan | None] = field(default_factory=dict)

    def first_stop(self, commits: tuple[str, ...], options: PlanOptions) -> tuple[Plan | None, str | None] | None:
        """The plan that does not land, and its commit unless that is the fix. None if everything lands."""
        tree = self.plan.tree
        for count, commit in enumerate(commits, 1):
            if commits[:count] not in self.plans:
                self.plans[commits[:count]] = self._plan(commit, tree)
            step = self.plans[commits[:count]]
            if step is None or step.result.status not in _LANDS:
                return step, commit
            tree = step.after
        final = (
            plan_fix(self.plan.fix, tree, self.plan.adapter, replace(options, force=False)) if commits else self.plan
        )
        return None if final.result.status == "applies" else (final, None)

    def wanted(self, stopped: Plan | None, commit: str | None, have: tuple[str, ...]) -> list[str]:
        if stopped is None:
            return []
        result: Result = explain_from(stopped, replace(self.past, commit=commit))
        columns = [[cause for cause in problem.commits if cause not in have] for problem in result.problems]
        ranked = sorted((rank, index, cause) for index, row in enumerate(columns) for rank, cause in enumerate(row))
        return list(dict.fromkeys(cause for *_, cause in ranked))

    def trimmed(self, commits: tuple[str, ...], options: PlanOptions) -> list[Fix]:
        """Without the commits that turn out not to be needed."""
        for commit in commits:
            fewer = tuple(other for other in commits if other != commit)
            if not self.past.ledger.reader.expired and self.first_stop(fewer, options) is None:
                commits = fewer
        steps = (self.plans[commits[:count]] for count in range(1, len(commits) + 1))
        return [step.fix for step in steps if step and step.result.status == "applies"]

    def _plan(self, commit: str, tree: Tree) -> Plan | None:
        """A prerequisite's source goes in whole or not at all. Its tests and docs stay out if they do not merge."""
        names = ("diff-tree", "-r", "--name-only", "--no-commit-id", "--no-renames", commit)
        if len(self.past.ledger.reader.lines(*names)) > MOST_FILES:
            return None
        try:
            plan = plan_fix(fix_from_git(self.upstream, commit), tree, self.plan.adapter, self.options)
            if plan.result.status in _LANDS or all(is_product(p.path or "") for p in plan.result.problems):
                return plan
            return plan_fix(fix_from_git(self.upstream, commit, is_product), tree, self.plan.adapter, self.options)
        except BackportError:  # A submodule, a file over the limit or a missing blob rules this commit out.
            return None
