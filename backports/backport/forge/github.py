"""GitHub and GitHub Enterprise Server."""

from __future__ import annotations

from backport.forge.github_style import GitHubStyle, Pull
from backport.forge.protocol import NewPullRequest, PullRequest

# The next version of the API no longer says which commit a pull request landed as.
HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
SECONDS_BETWEEN_WRITES = 1


class GitHub(GitHubStyle):
    longest_body = 65_536
    _PAGE_SIZE = {"per_page": 100}
    _STATES = {"success": "success", "neutral": "pending", "failure": "failure"}

    def _find_open(self, branch: str) -> Pull | None:
        owner = self._project.partition("/")[0]
        return self._own_among(self._pulls(state="open", head=f"{owner}:{branch}"), branch)

    def merged_with(self, commit: str) -> list[int]:
        rows = self._api.get_all(f"{self._repo}/commits/{commit}/pulls", Pull, **self._PAGE_SIZE)
        return [row.number for row in rows if row.merged_at]

    def open_pull_request(self, new: NewPullRequest) -> PullRequest:
        return self._post_pull(new.branch, base=new.base, title=new.title, body=new.body, draft=new.is_draft)
