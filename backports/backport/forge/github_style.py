"""The part of the REST API that Gitea and Forgejo have in common with GitHub."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar
from urllib.parse import quote

from msgspec import Struct

from backport.forge.protocol import CommitStatus, Issue, PullCommit, PullRequest, Signal
from backport.forge.transport import Api
from backport.model.references import PULL_REFS

_LONGEST_STATUS = 140


class User(Struct):
    id: int
    login: str
    type: str = "User"


class _Repository(Struct):
    id: int
    default_branch: str = ""


class _Side(Struct):
    ref: str
    sha: str
    label: str | None = None
    repo: _Repository | None = None


class Pull(Struct):
    number: int
    html_url: str
    title: str
    state: str
    head: _Side
    base: _Side
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    merge_base: str | None = None

    def as_value(self, branch: str) -> PullRequest:
        return PullRequest(
            number=self.number,
            url=self.html_url,
            title=self.title,
            body=self.body or "",
            state="merged" if self.merged_at else "open" if self.state == "open" else "closed",
            is_draft=self.draft,
            base=self.base.ref,
            branch=branch,
            is_internal=bool(self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id),
            head=self.head.sha,
            start=self.merge_base or self.base.sha,
            landed_as=self.merge_commit_sha if self.merged_at else None,  # Before a merge, it is only a trial.
        )


class _Author(Struct):
    date: datetime | None = None


class _GitCommit(Struct):
    message: str
    author: _Author | None = None


class _Commit(Struct):
    sha: str
    commit: _GitCommit


class _Issue(Struct):
    number: int
    html_url: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None


class _Status(Struct):
    context: str
    description: str | None = None


class GitHubStyle:
    pull_refs, number_sign = PULL_REFS, "#"
    _PAGE_SIZE: ClassVar[Mapping[str, int]]
    _ISSUE_FILTER: ClassVar[Mapping[str, str]] = {}
    _STATES: ClassVar[Mapping[Signal, str]]

    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._project = project
        self._repo = f"repos/{quote(project)}"

    def _pull_request_of(self, row: Pull) -> PullRequest:
        return row.as_value(row.head.ref)

    def _is_app(self, user: User) -> bool:
        return user.type == "Bot"

    def _pulls(self, **query: str) -> list[Pull]:
        return self._api.get_all(f"{self._repo}/pulls", Pull, **query, **self._PAGE_SIZE)

    def _find_open(self, branch: str) -> Pull | None:
        return self._own_among(self._pulls(state="open"), branch)

    def _own_among(self, rows: list[Pull], branch: str) -> Pull | None:
        pulls = ((row, self._pull_request_of(row)) for row in rows)
        return next((row for row, pull in pulls if pull.is_internal and pull.branch == branch), None)

    def _post_pull(self, branch: str, **fields: object) -> PullRequest:
        row = self._api.create(f"{self._repo}/pulls", {"head": branch, **fields}, Pull, lambda: self._find_open(branch))
        return self._pull_request_of(row)

    def default_branch(self) -> str:
        return self._api.get(self._repo, _Repository).default_branch

    def pull_requests(self, *, only_open: bool) -> list[PullRequest]:
        return [self._pull_request_of(row) for row in self._pulls(state="open" if only_open else "all")]

    def pull_request(self, number: int) -> PullRequest:
        return self._pull_request_of(self._api.get(f"{self._repo}/pulls/{number}", Pull))

    def find_open(self, branch: str) -> PullRequest | None:
        row = self._find_open(branch)
        return self._pull_request_of(row) if row else None

    def commits_of(self, number: int) -> list[PullCommit]:
        rows = self._api.get_all(f"{self._repo}/pulls/{number}/commits", _Commit, **self._PAGE_SIZE)
        dates = (row.commit.author.date if row.commit.author else None for row in rows)
        return [
            PullCommit(row.sha, row.commit.message, date.timestamp() if date else 0)
            for row, date in zip(rows, dates, strict=True)
        ]

    def update_pull_request(self, pull: PullRequest, title: str, body: str) -> PullRequest:
        row = self._api.change("PATCH", f"{self._repo}/pulls/{pull.number}", {"title": title, "body": body}, Pull)
        return self._pull_request_of(row)

    def post_status(self, commit: str, branch: str, status: CommitStatus) -> None:
        wanted = _Status(status.context, status.description[:_LONGEST_STATUS])

        def find() -> _Status | None:
            posted = self._api.get_all(f"{self._repo}/commits/{commit}/statuses", _Status, **self._PAGE_SIZE)
            return wanted if wanted in posted else None

        fields = {"state": self._STATES[status.signal], "context": wanted.context, "description": wanted.description}
        link = {"target_url": status.url} if status.url else {}
        self._api.create(f"{self._repo}/statuses/{commit}", fields | link, _Status, find)

    def _open_issues(self) -> list[_Issue]:
        query: dict[str, str | int] = {"state": "open", **self._ISSUE_FILTER, **self._PAGE_SIZE}
        return [row for row in self._api.get_all(f"{self._repo}/issues", _Issue, **query) if row.pull_request is None]

    def _issue_of(self, row: _Issue) -> Issue:
        author, is_by_app = (row.user.login, self._is_app(row.user)) if row.user else ("", False)
        return Issue(number=row.number, url=row.html_url, body=row.body or "", author=author, is_by_app=is_by_app)

    def open_issues(self) -> list[Issue]:
        return [self._issue_of(row) for row in self._open_issues()]

    def is_by_maintainer(self, issue: Issue) -> bool:
        """Those who can be assigned are the one list of the repository's people that any token may read."""
        if issue.is_by_app:
            return True
        people = self._api.get_all(f"{self._repo}/assignees", User, **self._PAGE_SIZE)
        return any(user.login == issue.author for user in people)

    def open_issue(self, title: str, body: str) -> Issue:
        def find() -> _Issue | None:
            return next((row for row in self._open_issues() if (row.body or "").strip() == body.strip()), None)

        return self._issue_of(self._api.create(f"{self._repo}/issues", {"title": title, "body": body}, _Issue, find))

    def update_issue(self, issue: Issue, body: str) -> None:
        self._api.change("PATCH", f"{self._repo}/issues/{issue.number}", {"body": body}, _Issue)

    def close_issue(self, issue: Issue) -> None:
        self._api.change("PATCH", f"{self._repo}/issues/{issue.number}", {"state": "closed"}, _Issue)
