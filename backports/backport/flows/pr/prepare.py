"""Applies and proves fixes on top of a base branch, unless the forge shows that no pull request is wanted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec import Struct

from backport.decide.results import apply_exit_code, is_settled
from backport.errors import Exit
from backport.flows.apply import ApplyRun
from backport.flows.locking import lock_and_recover
from backport.flows.options import ApplyOptions
from backport.flows.pr import seal
from backport.flows.pr.duplicates import Duplicate, DuplicateFinder
from backport.flows.pr.hosting import HostedFork, workspace_at
from backport.flows.pr.marker import OwnPull, branch_name, key_of, keys_of, latest_for, own_pulls
from backport.flows.pr.values import Action, Outcome, Proposal, Search
from backport.flows.workspace import Workspace
from backport.forge.protocol import PullRequest
from backport.model.fix import Fix
from backport.model.values import replace
from backport.prove.options import ProveOptions
from backport.provenance.origin import origin_of, repository_of
from backport.result import Result
from backport.system.git import Git

_SCRATCH_BRANCH = "backport-pr-in-progress"


class Wishes(Struct, frozen=True):
    """`draft_if_stopped` hands a conflict to a person as a draft. `again` opens a fix that was declined."""

    draft: bool = False
    draft_if_stopped: bool = False
    again: bool = False


class Preparer:
    """For one base branch, as the forge has it now. It changes no ref of the clone, and nothing on the forge."""

    def __init__(self, hosted: HostedFork, workspace: Workspace, base: str, pulls: Sequence[PullRequest]) -> None:
        """`pulls` are all of the fork's pull requests, closed ones too."""
        self.hosted, self.base, self.pulls = hosted, base, pulls
        self.start = hosted.fetch_base(base)
        self.workspace = workspace_at(workspace, self.start)
        self.own = own_pulls(pulls, base)

    @cached_property
    def _finder(self) -> DuplicateFinder:
        return DuplicateFinder(self.hosted, self.workspace, self.base, self.pulls)

    def prepare(
        self, fixes: Sequence[Fix], options: ApplyOptions, proving: ProveOptions, wishes: Wishes
    ) -> Proposal | Outcome:
        """An outcome says why there is nothing to publish."""
        asked = tuple(dict.fromkeys(map(key_of, fixes)))
        branch = branch_name(self.base, asked)
        existing = next((p for p in self.pulls if p.state == "open" and p.is_internal and p.branch == branch), None)

        def nothing(action: Action, reason: str, *, is_complete: bool, hint: str | None = None) -> Outcome:
            return Outcome(
                base=self.base, branch=branch, action=action, is_complete=is_complete, reason=reason, hint=hint
            )

        if not existing and not wishes.again and (declined := self._declined(fixes)):
            reason = f"{self._number(declined.pull)} was closed without a merge, which declined the fix"
            return nothing("declined", reason, is_complete=False, hint="Reopen it, or pass --again.").about(
                declined.pull
            )
        replaces = self.hosted.remote.fetch_branch(branch)
        if replaces and not seal.may_be_replaced(self.hosted.git, replaces, self.start):
            hint: str | None = f"To start anew, delete the branch: git push {self.hosted.remote.name} --delete {branch}"
            reason = "a person has pushed to its branch"
            return nothing("left-alone", reason, is_complete=existing is not None, hint=hint).about(existing)
        duplicates, search = self._finder.search(fixes, existing)
        if duplicates and not existing:
            covered = {one.fix.label for one in duplicates}
            others = [fix.label for fix in fixes if fix.label not in covered]
            hint = f"Run it again with the other fixes alone: {' '.join(others)}" if others else None
            reason = "; ".join(map(self._describe, duplicates))
            return nothing("duplicate", reason, is_complete=not others, hint=hint).about(duplicates[0].pull)

        results, head = self._apply(fixes, options, proving)
        can_be_draft = _needs_a_person(results) and (not existing or self._is_empty(replaces))
        if head is None and not (wishes.draft_if_stopped and can_be_draft):
            is_done = all(map(is_settled, results))
            reason = f"{self.base} needs no change" if is_done else "nothing was pushed"
            hint = "--draft opens it with the cause, for a person to finish." if can_be_draft else None
            outcome = nothing("not-needed" if is_done else "stopped", reason, is_complete=is_done, hint=hint)
            return replace(outcome.about(existing), results=results)
        return self._proposal(fixes, results, head, replaces, search, wishes)

    def is_stale(self, own: OwnPull) -> bool:
        """Whether the description is of another commit, or the base branch has since changed a file of the fix."""
        git, head = self.hosted.git, self.hosted.remote.fetch_branch(own.pull.branch)
        start = git.attempt("merge-base", self.start, head).out.decode().strip() if head else ""
        if not head or head != own.marker.head or not start:
            return True
        changed = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", start)
        ours, theirs = (set(git.run(*changed, tip).split(b"\0")[:-1]) for tip in (head, self.start))
        return not ours.isdisjoint(theirs)

    def _proposal(
        self,
        fixes: Sequence[Fix],
        results: list[Result],
        head: str | None,
        replaces: str | None,
        search: Search,
        wishes: Wishes,
    ) -> Proposal:
        git = self.hosted.git
        labels = {result.fix for result in results if result.commit or (head is None and not is_settled(result))}
        tip = seal.sealed(git, head or _empty_commit(git, self.start))
        return Proposal(
            asked=tuple(dict.fromkeys(map(key_of, fixes))),
            carried=tuple(dict.fromkeys(key for fix in fixes if fix.label in labels for key in keys_of(fix))),
            base=self.base,
            start=self.start,
            head=tip,
            replaces=replaces,
            results=[replace(one, commit=tip) if head and one.commit == head else one for one in results],
            search=search,
            is_draft=wishes.draft or head is None,
            to_finish=() if head else _arguments_for(fixes),
        )

    def _declined(self, fixes: Sequence[Fix]) -> OwnPull | None:
        """A fix that has since reached the base branch in another way is no longer declined."""
        for fix in fixes:
            latest = latest_for(self.own, keys_of(fix))
            if latest and latest.pull.state == "closed" and not self.workspace.assess(fix).decision.is_settled:
                return latest
        return None

    def _is_empty(self, tip: str | None) -> bool:
        """Whether the branch holds no earlier result that an empty draft would wipe out."""
        return tip is None or not self.hosted.git.attempt("diff-tree", "--quiet", f"{tip}^", tip).code

    def _number(self, pull: PullRequest) -> str:
        return f"{self.hosted.forge.number_sign}{pull.number}"

    def _describe(self, duplicate: Duplicate) -> str:
        return f"{duplicate.fix.label} is in {self._number(duplicate.pull)} already: {duplicate.how}"

    def _apply(
        self, fixes: Sequence[Fix], options: ApplyOptions, proving: ProveOptions
    ) -> tuple[list[Result], str | None]:
        """The results, and the last of the new commits if there are any."""
        workspace = workspace_at(self.workspace, self.start, _SCRATCH_BRANCH)
        if options.dry_run:  # The records then stay in the commits, which nothing keeps.
            workspace.records_folder = None
        options = replace(options, dry_run=False, markers=False, commit=True)
        with lock_and_recover(workspace, proving.progress), _without_scratch_branch(self.hosted.git):
            results = ApplyRun(workspace, options, proving).apply(fixes)
            return results, self.hosted.git.find_commit(f"refs/heads/{_SCRATCH_BRANCH}")


@contextmanager
def _without_scratch_branch(git: Git) -> Iterator[None]:
    """Deletes it afterwards, and also first, as a run that was killed may have left it."""
    git.attempt("branch", "--delete", "--force", _SCRATCH_BRANCH)
    try:
        yield
    finally:
        git.attempt("branch", "--delete", "--force", _SCRATCH_BRANCH)


def _needs_a_person(results: Sequence[Result]) -> bool:
    """A fix that its tests or the user's own policy rejected is not for a draft."""
    return apply_exit_code(results) == Exit.STOPPED


def _empty_commit(git: Git, parent: str) -> str:
    """A pull request needs a commit. One with conflict markers could be merged by mistake."""
    message = b"Hold the place of a backport that needs a person\n\nThe pull request says how to finish it.\n"
    return git.text("commit-tree", "-p", parent, f"{parent}^{{tree}}", stdin=message)


def _arguments_for(fixes: Sequence[Fix]) -> tuple[str, ...]:
    commits = [fix for fix in fixes if fix.source == "commit"]
    upstream = repository_of(origin_of(commits[0])) if commits else None
    source = ("--from", upstream.web_url if upstream else "UPSTREAM") if commits else ()
    return (*(fix.label for fix in fixes), *source)
