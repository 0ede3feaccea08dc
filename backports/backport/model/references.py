"""How GitHub, GitLab, Gitea and Forgejo name a repository, a commit and a pull request.

GitLab's merge requests are pull requests here. Forgejo names everything as Gitea does, and goes by that name.
"""

from __future__ import annotations

import re
from typing import Literal
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct

Forge = Literal["github", "gitlab", "gitea"]

PULL_REFS, MERGE_REQUEST_REFS = "refs/pull", "refs/merge-requests"
NUMBER = r"[1-9]\d{0,8}"
# A project's path on its forge. GitLab nests groups, so it has two parts or more.
PROJECT = r"\w[\w.-]*(?:/[\w.-]+)+"
# A number with no project before it, which a forge reads as an issue or a pull request of the repository at hand.
BARE_NUMBER = rf"(?:(?<![\w&#])#|(?<![\w&!=)\]])!){NUMBER}\b|(?<![\w/.-])(?:GH|gh|GL)-{NUMBER}\b(?!-\w)"

_PUBLIC_FORGES: dict[str, Forge] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
_OTHER_NAMES = {"www.github.com": "github.com", "ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_PULL_PAGES: dict[Forge, str] = {"github": "pull", "gitlab": "-/merge_requests", "gitea": "pulls"}
_FORGE_OF_PAGE: dict[str, Forge] = {"pull": "github", "merge_requests": "gitlab", "pulls": "gitea"}
_WEB_PORTS = {"http": 80, "https": 443}

_COMMIT = "[0-9a-f]{7,64}"
_SCP_STYLE = re.compile(r"(?!-)(?:[^@/:\s]+@(?P<any_host>[^/:\s]+)|(?P<host>[\w-]+(?:\.[\w-]+)+)):(?!//)(?P<path>.+)")
_PULL_PAGE = re.compile(
    rf"(?P<project>/.+?)(?:/-)?/(?P<kind>pull|pulls|merge_requests)/(?P<number>{NUMBER})"
    rf"(?:/(?:commits|files|changes)/(?P<commit>{_COMMIT})|/[a-z]+|\.diff|\.patch)?/?"
)
_COMMIT_PAGE = re.compile(rf"(?P<project>/.+?)(?P<gitlab>/-)?/commit/(?P<commit>{_COMMIT})(?:\.diff|\.patch)?/?")
_SHORT_PULL = re.compile(
    rf"(?:(?P<project>{PROJECT})?(?P<sign>[#!])|pr[/:-]|(?:refs/)?(?P<refs>pull|merge-requests)/)"
    rf"(?P<number>{NUMBER})(?:/head|/files|/)?",
    re.IGNORECASE,
)
_SHORT_COMMIT = re.compile(rf"(?P<project>{PROJECT})@(?P<commit>{_COMMIT})")

_GITEA_MERGE = re.compile(rf"Merge pull request '.*' \([#!]({NUMBER})\) from ")
_SUBJECT = re.compile(rf"\(([#!]{NUMBER})\)\s*$|^Merge pull request (#{NUMBER})\b")
_GITLAB_MERGE = re.compile(rf"^See merge request:? ({PROJECT}!{NUMBER}|!{NUMBER}|https?://\S+)\s*$", re.MULTILINE)
_TRAILER = re.compile(r"^(?:Pull Request resolved|Pull-Request|PR-URL|PR|Reviewed-on|Part-of): *<?([^\s>]+)", re.M)


class Repository(Struct, frozen=True):
    """A repository's address, without credentials. `host` is in lower case, and `port` is None for the usual one."""

    scheme: str
    host: str
    port: int | None
    path: str

    @property
    def is_web(self) -> bool:
        return self.scheme in _WEB_PORTS

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}{f':{self.port}' if self.port else ''}/{self.path}"

    @property
    def web_url(self) -> str:
        """The repository's page. The port of an SSH server says nothing about the web server's."""
        return self.url if self.is_web else f"https://{self.host}/{self.path}"

    @property
    def forge(self) -> Forge | None:
        """Only the public hosts are known by their names."""
        return _PUBLIC_FORGES.get(self.host)

    def is_same(self, other: Repository) -> bool:
        """Whether two addresses name one repository, by whichever protocols. Forges ignore the case of a path."""
        if self.is_web and other.is_web and self.port != other.port:
            return False
        return self.host == other.host and self.path.lower() == other.path.lower()

    def page(self, forge: Forge, pull_request: int | None, commit: str | None) -> str:
        """The page of the pull request, or else of the commit, or else of the repository."""
        if pull_request:
            return f"{self.web_url}/{_PULL_PAGES[forge]}/{pull_request}"
        return f"{self.web_url}/{'-/' if forge == 'gitlab' else ''}commit/{commit}" if commit else self.web_url


class Reference(Struct, frozen=True):
    """A pull request, a commit, or one commit of a pull request. What the text does not say is None.

    `refs` are the places where the pull request's head may be, as `PLACE/NUMBER/head`.
    """

    number: int | None = None
    commit: str | None = None
    project: str | None = None
    repository: Repository | None = None
    forge: Forge | None = None
    refs: tuple[str, ...] = (PULL_REFS, MERGE_REQUEST_REFS)

    def names_other_project(self, project: str | None) -> bool:
        return bool(self.project and project and self.project.lower() != project.lower())


def parse_repository(location: str | None) -> Repository | None:
    """A URL, or git's `USER@HOST:PATH`. None for anything else, such as a path on this machine."""
    location = location or ""
    if found := _SCP_STYLE.fullmatch(location):
        location = f"ssh://{found['any_host'] or found['host']}/{found['path']}"
    try:
        parts = urlsplit(location)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    scheme = parts.scheme.removeprefix("git+").removesuffix("+git")
    if scheme not in (*_WEB_PORTS, "ssh", "git") or not host:
        return None
    host = f"[{host}]" if ":" in host else _OTHER_NAMES.get(host, host)
    path = parts.path.strip("/").removesuffix(".git").rstrip("/")
    if host == "github.com":
        return Repository("https", host, None, path)
    return Repository(scheme, host, None if port == _WEB_PORTS.get(scheme) else port, path)


def parse_reference(text: str) -> Reference | None:
    """What a page's address or a short form names: `#12`, `!12`, `pr/12`, a ref, `a/b#12` or `a/b@COMMIT`."""
    if found := _SHORT_PULL.fullmatch(text):
        number, place = int(found["number"]), (found["refs"] or "").lower()
        if place == "merge-requests":
            return Reference(number, forge="gitlab", refs=(MERGE_REQUEST_REFS,))
        if place == "pull" or found["sign"] == "#":  # On GitLab, `#12` is an issue. Gitea takes both signs.
            return Reference(number, project=found["project"], refs=(PULL_REFS,))
        return Reference(number, project=found["project"])
    if found := _SHORT_COMMIT.fullmatch(text):
        return Reference(commit=found["commit"], project=found["project"])
    return _parse_page(text)


def _parse_page(url: str) -> Reference | None:
    if not re.match("https?://", url, re.IGNORECASE) or not parse_repository(url):
        return None
    parts = urlsplit(url)
    found = _PULL_PAGE.fullmatch(parts.path) or _COMMIT_PAGE.fullmatch(parts.path)
    repository = found and parse_repository(parts._replace(path=found["project"]).geturl())
    if not found or not repository:
        return None
    if found.re is _COMMIT_PAGE:
        forge = "gitlab" if found["gitlab"] else repository.forge
        return Reference(None, found["commit"], repository.path, repository, forge)
    # GitLab shows one commit of a merge request by this parameter.
    commit = found["commit"] or parse_qs(parts.query).get("commit_id", [None])[0]
    forge = _FORGE_OF_PAGE[found["kind"]]
    return Reference(int(found["number"]), commit, repository.path, repository, forge, (_refs_on(forge),))


def pull_request_of(message: str, project: str | None = None, forge: Forge | None = None) -> Reference | None:
    """The pull request that a commit landed by, as its message says.

    A number from another project does not count, nor does one that is no pull request's on this forge: on GitLab
    `(#12)` is an issue, and a mirror keeps the messages of the forge that it copies.
    """
    subject = message.strip().partition("\n")[0]
    stated: list[Reference | None] = []
    if found := _GITEA_MERGE.match(subject):
        stated.append(Reference(int(found[1]), forge="gitea", refs=(PULL_REFS,)))
    for name in _GITLAB_MERGE.findall(message):
        if request := parse_reference(name):
            stated.append(Reference(request.number, None, request.project, None, "gitlab", (MERGE_REQUEST_REFS,)))
    if found := _SUBJECT.search(subject):
        stated.append(parse_reference(found[1] or found[2]))
    stated += (parse_reference(name.rstrip(".,")) for name in _TRAILER.findall(message))
    ours = (one for one in stated if one and one.number and not one.names_other_project(project))
    return next((one for one in ours if not forge or _refs_on(forge) in one.refs), None)


def _refs_on(forge: Forge) -> str:
    return MERGE_REQUEST_REFS if forge == "gitlab" else PULL_REFS


def project_of(repository: str | None) -> str | None:
    """`owner/name`, with any groups between, from that name itself or from the repository's address."""
    address = parse_repository(repository)
    path = address.path if address else repository or ""
    return path if re.fullmatch(PROJECT, path) else None
