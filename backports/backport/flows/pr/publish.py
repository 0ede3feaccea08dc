"""Pushes a proposal, posts its status, and opens or updates its pull request. None of the fork's code runs.

The description is written last, and names the commit that it describes. So the next run can tell where one was killed.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from backport.decide.results import apply_exit_code
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.marker import Marker, Opener, batch_name, read_marker
from backport.flows.pr.values import Outcome, Proposal
from backport.flows.workspace import Workspace
from backport.forge.protocol import CommitStatus, NewPullRequest
from backport.forge.transport import ForgeFault
from backport.provenance.store import Record, load_records
from backport.read.trees import GitTree


class PullText(Struct, frozen=True):
    title: str
    body: str
    status: CommitStatus


Describe = Callable[[Proposal, list[Record], HostedFork, int], PullText]
"""Words a proposal, given its new records and the most bytes that the body may have."""


class Publisher(Struct, frozen=True):
    """`run_hooks` lets git run the clone's hooks for a push."""

    hosted: HostedFork
    workspace: Workspace
    describe: Describe
    by: Opener
    run_hooks: bool = True

    def publish(self, proposal: Proposal, *, dry_run: bool = False) -> Outcome:
        forge, branch = self.hosted.forge, proposal.branch
        existing = forge.find_open(branch)
        earlier = read_marker(existing) if existing else None
        marker = Marker(batch_name(proposal.asked), proposal.carried, proposal.head, earlier.by if earlier else self.by)
        comment = f"\n{marker.as_comment()}\n"
        text = self.describe(proposal, self._records(proposal), self.hosted, forge.longest_body - len(comment))
        body = text.body + comment
        outcome = Outcome(
            base=proposal.base,
            branch=branch,
            action="would-update" if existing else "would-open",
            is_complete=not apply_exit_code(proposal.results),
            draft=proposal.is_draft,
            title=text.title,
            description=body,
            results=proposal.results,
        ).about(existing)
        if dry_run:
            return outcome
        if not self.hosted.remote.push(proposal.head, branch, proposal.replaces, run_hooks=self.run_hooks):
            outcome.action, outcome.reason = "left-alone", "a person or another run pushed to its branch meanwhile"
            outcome.about(existing := forge.find_open(branch))
            outcome.is_complete = existing is not None
            return outcome
        self._post_status(proposal, text.status)
        outcome.action, outcome.commit = "updated" if existing else "opened", proposal.head
        new = NewPullRequest(title=text.title, body=body, base=proposal.base, branch=branch, is_draft=proposal.is_draft)
        pull = existing or forge.open_pull_request(new)
        if read_marker(pull) != marker:  # It is the existing one, or another run has just opened it.
            pull = forge.update_pull_request(pull, text.title, body)
        return outcome.about(pull)

    def _records(self, proposal: Proposal) -> list[Record]:
        tree = GitTree(self.hosted.git, proposal.head, self.workspace.target.prefix)
        names = {result.record for result in proposal.results}
        return [record for record in load_records(tree, self.workspace.records_folder) if record.name in names]

    def _post_status(self, proposal: Proposal, status: CommitStatus) -> None:
        """The description has the proof too, so a token without this right still opens the pull request."""
        try:
            self.hosted.forge.post_status(proposal.head, proposal.branch, status)
        except ForgeFault as fault:
            if fault.status not in (400, 403, 404):
                raise
            self.hosted.progress(f"warning: the commit status was not posted: {fault.message}")
