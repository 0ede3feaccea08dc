"""Looks for a fix in the fork's open pull requests: by the code on their heads, and by references to upstream."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from backport.decide import gather
from backport.decide.status import Decision
from backport.errors import BackportError
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.marker import keys_of, read_marker
from backport.flows.pr.values import Search
from backport.flows.workspace import Workspace
from backport.forge.protocol import PullRequest
from backport.model.evidence import Policy
from backport.model.fix import Fix
from backport.model.references import project_of
from backport.model.roles import is_product
from backport.model.values import replace
from backport.read.trees import GitTree

_SHORTEST_COMMIT_ID = 7


class Duplicate(Struct, frozen=True):
    fix: Fix
    pull: PullRequest
    how: str


class _Head(Struct, frozen=True):
    """What a pull request adds to the base branch. `paths` is None if its commits could not be fetched."""

    pull: PullRequest
    paths: frozenset[str] | None
    words: str


class DuplicateFinder:
    """Fetches the heads of the pull requests for one base branch once, for any number of fixes."""

    def __init__(self, hosted: HostedFork, workspace: Workspace, base: str, pulls: Sequence[PullRequest]) -> None:
        """`workspace` is at the base branch's commit."""
        self._hosted, self._workspace = hosted, workspace
        candidates = [pull for pull in pulls if pull.state == "open" and pull.base == base]
        refs = {f"{hosted.forge.pull_refs}/{pull.number}/head": pull.head for pull in candidates if pull.head}
        hosted.remote.fetch_available(refs)
        self._heads = [self._read(pull) for pull in sorted(candidates, key=lambda pull: pull.number)]

    def search(self, fixes: Sequence[Fix], own: PullRequest | None) -> tuple[list[Duplicate], Search]:
        """`own` is the pull request that is about to be updated. A fix that the base has is no one's duplicate."""
        heads = [head for head in self._heads if not own or head.pull.number != own.number]
        found: list[Duplicate] = []
        compared: set[int] = set()
        mentioning: set[int] = set()
        unread = {head.pull.number for head in heads if head.paths is None}
        for fix in fixes if heads else ():
            paths = self._paths_if_lacking(fix)
            for head in heads if paths is not None else ():
                number, decision = head.pull.number, None
                if head.paths and paths and head.paths & paths:
                    decision = self._decide_on(fix, head.pull)
                    (compared if decision else unread).add(number)
                if how := _how_it_has(fix, head, decision, is_unread=number in unread):
                    found.append(Duplicate(fix, head.pull, how))
                elif names_fix(head.words, fix):
                    mentioning.add(number)
        return found, Search(
            total=len(heads),
            compared=tuple(sorted(compared)),
            mentioning=tuple(sorted(mentioning)),
            having=tuple(sorted({one.pull.number for one in found})),
            unread=tuple(sorted(unread)),
        )

    def _read(self, pull: PullRequest) -> _Head:
        git, base = self._hosted.git, self._workspace.target.head
        words = f"{pull.title}\n{pull.body}"
        if not pull.head or not git.find_commit(pull.head):
            return _Head(pull, None, words)
        # A shallow clone may not show where the two part. Then every file that differs counts.
        start = git.attempt("merge-base", str(base), pull.head).out.decode().strip() or str(base)
        changed = git.attempt("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--relative", start, pull.head)
        messages = git.attempt("log", "--format=%B", "--max-count=250", f"{base}..{pull.head}").out
        paths = None if changed.code else frozenset(changed.out.decode(errors="surrogateescape").split("\0")[:-1])
        return _Head(pull, paths, f"{words}\n{messages.decode(errors='replace')}")

    def _paths_if_lacking(self, fix: Fix) -> set[str] | None:
        """The files that a backport of the fix would touch, or None if the base needs none."""
        assessment = self._workspace.assess(fix)
        if assessment.decision.is_settled:
            return None
        plan = assessment.plan
        named = {file.path for change in (*fix.changes, *plan.changes) for file in change.files}
        paths = {*named, *plan.files, *(problem.path for problem in assessment.decision.problems if problem.path)}
        return set(filter(is_product, paths)) or paths

    def _decide_on(self, fix: Fix, pull: PullRequest) -> Decision | None:
        """A backport made by hand often leaves upstream's tests and docs out, so only the product's code counts."""
        workspace = self._workspace
        paths = {file.path for change in fix.changes for file in change.files}
        others = [path for path in paths if not is_product(path)] if any(map(is_product, paths)) else []
        options = workspace.plan_options(fix)
        options = replace(options, exclude=(*options.exclude, *others))
        try:
            tree = GitTree(self._hosted.git, pull.head, workspace.target.prefix)
            return gather.assess(fix, tree, workspace.adapter_for(fix), options, Policy(force=True)).decision
        except BackportError:  # Anyone can open a pull request, and one that cannot be read must not stop ours.
            return None


def _how_it_has(fix: Fix, head: _Head, decision: Decision | None, *, is_unread: bool) -> str | None:
    """Naming a fix is not enough: the code may show that it is still missing, or be about something else."""
    marker = read_marker(head.pull)
    if marker and not set(marker.fixes).isdisjoint(keys_of(fix)):
        return "it was opened for this fix"
    if decision and decision.is_present:
        return "its code has the fix"
    if marker or not names_fix(head.words, fix):  # Our own descriptions also name prerequisites and later repairs.
        return None
    if decision and not decision.lacks_fix:
        return "it names the fix, and rewrites the same lines"
    return "it names the fix, and its code could not be read" if is_unread else None


def names_fix(text: str, fix: Fix) -> bool:
    """Whether the text has upstream's number, page or commit, an advisory, or the patch set's name."""
    origin = fix.spec.origin
    commits = [commit for commit in (origin.commit, *(one.id for one in fix.spec.commits)) if commit]
    ids = re.findall(rf"\b[0-9a-f]{{{_SHORTEST_COMMIT_ID},64}}\b", text.lower())
    if any(commit.startswith(word) or word.startswith(commit) for commit in commits for word in ids):
        return True
    names = [*fix.spec.advisories, *([fix.spec.name] if fix.source == "patch-set" else [])]
    patterns = [rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in names]
    if origin.pull_request:
        project = re.escape(project_of(origin.repository) or "")
        page = rf"{project}(?:/-)?/(?:pulls?|merge_requests)/"
        patterns.append(rf"(?:(?:{project}|(?<![\w/.-])(?:upstream)?)[#!]|{page}|\bPR[ /-]?){origin.pull_request}\b")
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
