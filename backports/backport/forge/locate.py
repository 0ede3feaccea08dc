"""Finds which forge a repository is on, and where that forge's API is. No token is sent to find out."""

from __future__ import annotations

import os
from collections.abc import Callable

from msgspec import Struct

from backport.errors import InputError
from backport.model.references import Forge as Kind
from backport.model.references import Repository, parse_repository
from backport.system.http import Client, Connection

NAMES: dict[Kind, str] = {"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea or Forgejo"}
_API_PATHS: dict[Kind, str] = {"github": "api/v3", "gitlab": "api/v4", "gitea": "api/v1"}
# The variables by which users and CI systems name a forge's server, and its API.
_SERVER_VARIABLES: dict[Kind, tuple[str, ...]] = {
    "github": ("GH_HOST", "GITHUB_SERVER_URL"),
    "gitlab": ("GITLAB_HOST", "CI_SERVER_URL"),
    "gitea": ("GITEA_HOST", "FORGEJO_HOST"),
}
_API_VARIABLES: dict[Kind, str] = {"github": "GITHUB_API_URL", "gitlab": "CI_API_V4_URL"}


class UnknownForge(InputError):
    """The server is none of the forges that we know."""


class Location(Struct, frozen=True):
    """`server` is the forge's home page, and `project` the repository's path below it."""

    kind: Kind
    server: Repository
    project: str

    @property
    def url(self) -> str:
        return f"{_home(self.server)}/{self.project}"

    @property
    def api_root(self) -> str:
        stated = os.environ.get(_API_VARIABLES.get(self.kind, ""), "").strip().rstrip("/")
        if stated and any(self.is_on(server) for server in configured_servers(self.kind)):
            return stated
        if self.server.host == "github.com":
            return "https://api.github.com"
        return f"{_home(self.server)}/{_API_PATHS[self.kind]}"

    def is_on(self, server: Repository) -> bool:
        return (self.server.scheme, self.server.host, self.server.port) == (server.scheme, server.host, server.port)


def configured_servers(kind: Kind) -> list[Repository]:
    """The servers that the environment names for this kind of forge."""
    stated = [os.environ.get(name, "").strip() for name in _SERVER_VARIABLES[kind]]
    if not any(stated) and (api := os.environ.get(_API_VARIABLES.get(kind, ""), "").strip().rstrip("/")):
        stated = [api.removesuffix(f"/{_API_PATHS[kind]}").replace("://api.github.com", "://github.com")]
    return [server for text in stated if text and (server := parse_server(text))]


def parse_server(text: str) -> Repository | None:
    """A home page, or a host alone, which stands for HTTPS."""
    server = parse_repository(text if "://" in text else f"https://{text}")
    return server if server and server.is_web else None


def locate(
    repository: Repository,
    connection: Connection,
    progress: Callable[[str], None],
    *,
    kind: Kind | None = None,
    server: Repository | None = None,
) -> Location:
    """`kind` and `server` are what the user stated, and overrule all else."""
    client = Client(connection, lambda _: {}, progress)
    kind = kind or (server or repository).forge
    server = server or _configured_server_of(repository)
    if kind:
        return _location(kind, server or _servers_of(repository, kind)[0], repository)
    for possible in _API_PATHS:
        for home in [server] if server else _servers_of(repository, possible):
            if _answers_as(possible, home, client):
                return _location(possible, home, repository)
    hint = "Say which it is with --forge github, gitlab or gitea, and where its pages are with --forge-url URL."
    where = _home(server) if server else repository.web_url
    raise UnknownForge("the server does not answer as GitHub, GitLab or Gitea does", where=where, hint=hint)


def _location(kind: Kind, server: Repository, repository: Repository) -> Location:
    project = repository.path.removeprefix(f"{server.path}/") if server.path else repository.path
    if "/" not in project:
        raise UnknownForge("names no repository, as OWNER/NAME", where=repository.url, hint="Check the remote's URL.")
    return Location(kind, server, project)


def _configured_server_of(repository: Repository) -> Repository | None:
    """It has what a remote does not show: the folder of the forge, and for SSH the web server's scheme and port."""

    def serves(server: Repository) -> bool:
        is_same_door = (server.scheme, server.port) == (repository.scheme, repository.port)
        return server.host == repository.host and (is_same_door or not repository.is_web)

    return next((server for kind in _API_PATHS for server in configured_servers(kind) if serves(server)), None)


def _servers_of(repository: Repository, kind: Kind) -> list[Repository]:
    """Where the home page may be, likeliest first. A forge may be served from a folder, and GitLab nests groups."""
    scheme, port = (repository.scheme, repository.port) if repository.is_web else ("https", None)
    above = repository.path.split("/")[:-2]
    folders = ["/".join(above[:depth]) for depth in range(len(above) + 1)]
    return [Repository(scheme, repository.host, port, path) for path in (folders if kind == "gitlab" else folders[-1:])]


def _answers_as(kind: Kind, server: Repository, client: Client) -> bool:
    """Each forge shows itself also where it refuses a caller who is not signed in."""
    url = f"{_home(server)}/{_API_PATHS[kind]}/{'meta' if kind == 'github' else 'version'}"
    response = client.send("GET", url, {"Accept": "application/json"})
    status, headers = response.status_code, response.headers
    json = response.text if response.text.lstrip().startswith("{") else ""
    if kind == "github":
        return any(name.startswith("x-github-") for name in headers) or '"verifiable_password_authentication"' in json
    if kind == "gitlab":
        is_its_api = bool(json) and status != 404 and "x-gitlab-meta" in headers
        return is_its_api or "401 Unauthorized" in json or (status == 200 and '"revision"' in json)
    return (status == 200 and '"version"' in json) or "signed in user" in json


def _home(server: Repository) -> str:
    return server.url.rstrip("/")
