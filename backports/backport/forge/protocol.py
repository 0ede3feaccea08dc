"""What every forge's client offers. GitLab's merge requests are pull requests here."""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct

PullState = Literal["open", "merged", "closed"]
Signal = Literal["success", "neutral", "failure"]


class PullRequest(Struct, frozen=True, kw_only=True):
    """`branch` is the head's name. It lies in this repository only if `is_internal`, which takes the right to push.

    `start` is a commit of the base branch from before any merge of this pull request. `landed_as` is the last
    commit that its merge put on the base branch.
    """

    number: int
    url: str
    title: str
    body: str
    state: PullState
    is_draft: bool
    base: str
    branch: str
    is_internal: bool
    head: str
    start: str | None = None
    landed_as: str | None = None


class NewPullRequest(Struct, frozen=True, kw_only=True):
    title: str
    body: str
    base: str
    branch: str
    is_draft: bool


class PullCommit(Struct, frozen=True):
    """`authored` is in seconds since 1970. A rebase keeps it, and keeps the message."""

    id: str
    message: str
    authored: float


class Issue(Struct, frozen=True, kw_only=True):
    """`author` is whatever the forge's client needs to look the author up."""

    number: int
    url: str
    body: str
    author: str
    is_by_app: bool = False


class CommitStatus(Struct, frozen=True, kw_only=True):
    """`neutral` is neither a pass nor a failure. `context` names the check."""

    context: str
    signal: Signal
    description: str
    url: str | None = None


class Forge(Protocol):
    """One repository on a forge.

    A write may be repeated: one whose answer was lost, or that another run has made, returns what is there.
    """

    longest_body: int  # In bytes.
    pull_refs: str  # A pull request's head is at `PULL_REFS/NUMBER/head`.
    number_sign: str  # What comes before a pull request's number in text.

    def default_branch(self) -> str: ...

    def pull_requests(self, *, only_open: bool) -> list[PullRequest]: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def find_open(self, branch: str) -> PullRequest | None:
        """The open pull request from this branch of the repository itself."""

    def commits_of(self, number: int) -> list[PullCommit]: ...

    def merged_with(self, commit: str) -> list[int]:
        """The numbers of the merged pull requests that the forge ties to this commit."""

    def open_pull_request(self, new: NewPullRequest) -> PullRequest: ...

    def update_pull_request(self, pull: PullRequest, title: str, body: str) -> PullRequest:
        """A draft stays a draft."""

    def post_status(self, commit: str, branch: str, status: CommitStatus) -> None: ...

    def open_issues(self) -> list[Issue]: ...

    def is_by_maintainer(self, issue: Issue) -> bool:
        """Whether the author is one of the repository's own people, or an app that they installed."""

    def open_issue(self, title: str, body: str) -> Issue: ...

    def update_issue(self, issue: Issue, body: str) -> None: ...

    def close_issue(self, issue: Issue) -> None: ...
