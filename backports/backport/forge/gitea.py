"""Gitea, and Forgejo, which has the same API."""

from __future__ import annotations

from backport.forge.github_style import GitHubStyle, Pull, User
from backport.forge.protocol import NewPullRequest, PullRequest
from backport.forge.transport import ForgeFault

_DRAFT = "WIP: "
_ACTIONS_USER = -2


class Gitea(GitHubStyle):
    longest_body = 1_000_000
    _PAGE_SIZE = {"limit": 50}
    _ISSUE_FILTER = {"type": "issues"}
    _STATES = {"success": "success", "neutral": "warning", "failure": "failure"}

    def _pull_request_of(self, row: Pull) -> PullRequest:
        """Once the branch is deleted, only the label still has its name."""
        return row.as_value(row.head.label or row.head.ref)

    def _is_app(self, user: User) -> bool:
        return user.id == _ACTIONS_USER

    def merged_with(self, commit: str) -> list[int]:
        try:
            return [self._api.get(f"{self._repo}/commits/{commit}/pull", Pull).number]
        except ForgeFault as fault:
            if fault.status == 404:
                return []
            raise

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        title = _DRAFT + new.title if new.is_draft else new.title
        return self._post_pull(new.branch, base=new.base, title=title, body=new.body)

    def update_pull_request(self, pull: PullRequest, title: str, body: str) -> PullRequest:
        return super().update_pull_request(pull, _DRAFT + title if pull.is_draft else title, body)
