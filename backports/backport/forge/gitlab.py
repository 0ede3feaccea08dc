"""GitLab."""

from __future__ import annotations

from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from backport.forge.protocol import CommitStatus, Issue, NewPullRequest, PullCommit, PullRequest, PullState
from backport.forge.transport import Api, ForgeFault
from backport.model.references import MERGE_REQUEST_REFS

_DRAFT = "Draft: "
_PAGE_SIZE = 100
_LONGEST_FIELD = 255
_DEVELOPER = 30
# A status that is `pending` would keep the commit's pipeline from ever finishing.
_STATES = {"success": "success", "neutral": "skipped", "failure": "failed"}
_PULL_STATES: dict[str, PullState] = {"opened": "open", "locked": "open", "merged": "merged"}


class _Project(Struct):
    default_branch: str | None = None


class _DiffRefs(Struct):
    base_sha: str | None = None


class _MergeRequest(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    source_branch: str
    target_branch: str
    target_project_id: int
    source_project_id: int | None = None
    description: str | None = None
    draft: bool = False
    sha: str | None = None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    diff_refs: _DiffRefs | None = None

    def as_value(self) -> PullRequest:
        """One that was fast-forwarded has no merge commit."""
        landed_as = self.merge_commit_sha or self.squash_commit_sha or self.sha
        return PullRequest(
            number=self.iid,
            url=self.web_url,
            title=self.title,
            body=self.description or "",
            state=_PULL_STATES.get(self.state, "closed"),
            is_draft=self.draft,
            base=self.target_branch,
            branch=self.source_branch,
            is_internal=self.source_project_id == self.target_project_id,
            head=self.sha or "",
            start=self.diff_refs.base_sha if self.diff_refs else None,
            landed_as=landed_as if self.state == "merged" else None,
        )


class _Commit(Struct):
    id: str
    message: str
    authored_date: datetime


class _Author(Struct):
    id: int


class _Issue(Struct):
    iid: int
    web_url: str
    author: _Author
    description: str | None = None

    def as_value(self) -> Issue:
        return Issue(number=self.iid, url=self.web_url, body=self.description or "", author=str(self.author.id))


class _Member(Struct):
    access_level: int


class _Status(Struct):
    name: str
    description: str | None = None


class GitLab:
    longest_body = 1_000_000
    pull_refs, number_sign = MERGE_REQUEST_REFS, "!"

    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._project = f"projects/{quote(project, safe='')}"

    def _merge_requests(self, **query: str) -> list[_MergeRequest]:
        return self._api.get_all(f"{self._project}/merge_requests", _MergeRequest, per_page=_PAGE_SIZE, **query)

    def _find_open(self, branch: str) -> _MergeRequest | None:
        rows = self._merge_requests(state="opened", source_branch=branch)
        return next((row for row in rows if row.as_value().is_internal), None)

    def default_branch(self) -> str:
        return self._api.get(self._project, _Project).default_branch or ""

    def pull_requests(self, *, only_open: bool) -> list[PullRequest]:
        return [row.as_value() for row in self._merge_requests(state="opened" if only_open else "all")]

    def pull_request(self, number: int) -> PullRequest:
        return self._api.get(f"{self._project}/merge_requests/{number}", _MergeRequest).as_value()

    def find_open(self, branch: str) -> PullRequest | None:
        row = self._find_open(branch)
        return row.as_value() if row else None

    def commits_of(self, number: int) -> list[PullCommit]:
        rows = self._api.get_all(f"{self._project}/merge_requests/{number}/commits", _Commit, per_page=_PAGE_SIZE)
        return [PullCommit(row.id, row.message, row.authored_date.timestamp()) for row in rows]

    def merged_with(self, commit: str) -> list[int]:
        path = f"{self._project}/repository/commits/{commit}/merge_requests"
        return [row.iid for row in self._api.get_all(path, _MergeRequest, per_page=_PAGE_SIZE) if row.state == "merged"]

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        fields = {
            "title": _DRAFT + new.title if new.is_draft else new.title,
            "description": new.body,
            "source_branch": new.branch,
            "target_branch": new.base,
        }
        path = f"{self._project}/merge_requests"
        return self._api.create(path, fields, _MergeRequest, lambda: self._find_open(new.branch)).as_value()

    def update_pull_request(self, pull: PullRequest, title: str, body: str) -> PullRequest:
        fields = {"title": _DRAFT + title if pull.is_draft else title, "description": body}
        path = f"{self._project}/merge_requests/{pull.number}"
        return self._api.change("PUT", path, fields, _MergeRequest).as_value()

    def post_status(self, commit: str, branch: str, status: CommitStatus) -> None:
        wanted = _Status(status.context, status.description[:_LONGEST_FIELD])

        def find() -> _Status | None:
            path = f"{self._project}/repository/commits/{commit}/statuses"
            return wanted if wanted in self._api.get_all(path, _Status, per_page=_PAGE_SIZE) else None

        fields = {"state": _STATES[status.signal], "name": wanted.name, "description": wanted.description}
        link = {"target_url": status.url} if status.url and len(status.url) <= _LONGEST_FIELD else {}
        self._api.create(f"{self._project}/statuses/{commit}", {**fields, **link, "ref": branch}, _Status, find)

    def _open_issues(self) -> list[_Issue]:
        return self._api.get_all(f"{self._project}/issues", _Issue, state="opened", per_page=_PAGE_SIZE)

    def open_issues(self) -> list[Issue]:
        return [row.as_value() for row in self._open_issues()]

    def is_by_maintainer(self, issue: Issue) -> bool:
        try:
            return self._api.get(f"{self._project}/members/all/{issue.author}", _Member).access_level >= _DEVELOPER
        except ForgeFault as fault:
            if fault.status == 404:
                return False
            raise

    def open_issue(self, title: str, body: str) -> Issue:
        def find() -> _Issue | None:
            return next((row for row in self._open_issues() if (row.description or "").strip() == body.strip()), None)

        fields = {"title": title, "description": body}
        return self._api.create(f"{self._project}/issues", fields, _Issue, find).as_value()

    def update_issue(self, issue: Issue, body: str) -> None:
        self._api.change("PUT", f"{self._project}/issues/{issue.number}", {"description": body}, _Issue)

    def close_issue(self, issue: Issue) -> None:
        self._api.change("PUT", f"{self._project}/issues/{issue.number}", {"state_event": "close"}, _Issue)
