"""Makes the client for a forge."""

from __future__ import annotations

import os
from collections.abc import Callable

from backport.forge import github
from backport.forge.gitea import Gitea
from backport.forge.gitlab import GitLab
from backport.forge.locate import Location
from backport.forge.protocol import Forge
from backport.forge.tokens import Token
from backport.forge.transport import LONGEST_WAIT_SECONDS, Api
from backport.model.references import Repository
from backport.model.values import replace
from backport.system.git import Git
from backport.system.http import Connection


def connect(
    location: Location,
    token: Token | None,
    connection: Connection,
    progress: Callable[[str], None],
    patience: float = LONGEST_WAIT_SECONDS,
) -> Forge:
    """`patience` is the longest wait for a rate limit, in seconds."""
    api = Api(location.api_root, connection, progress, secret_headers=_headers(location, token), patience=patience)
    if location.kind == "github":
        api = replace(api, headers=github.HEADERS, write_gap=github.SECONDS_BETWEEN_WRITES)
        return github.GitHub(api, location.project)
    return GitLab(api, location.project) if location.kind == "gitlab" else Gitea(api, location.project)


def connection_as_git(git: Git, repository: Repository) -> Connection:
    """With the authority and the proxy that git uses for this server."""

    def setting(name: str) -> str | None:
        return os.fsdecode(git.attempt("config", "--get-urlmatch", name, repository.web_url).out).strip() or None

    return Connection(cert=os.environ.get("GIT_SSL_CAINFO") or setting("http.sslCAInfo"), proxy=setting("http.proxy"))


def _headers(location: Location, token: Token | None) -> dict[str, str]:
    if token is None:
        return {}
    if location.kind == "gitlab":
        return {"JOB-TOKEN" if token.is_job_token else "PRIVATE-TOKEN": token.value}
    return {"Authorization": f"{'Bearer' if location.kind == 'github' else 'token'} {token.value}"}
