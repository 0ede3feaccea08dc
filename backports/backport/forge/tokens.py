"""Finds the user's token for a forge, and keeps each token from every server but its own."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from backport.errors import InputError
from backport.forge.locate import NAMES, Location, configured_servers
from backport.model.references import Forge as Kind
from backport.system.process import run_command

_JOB_TOKEN = "CI_JOB_TOKEN"
_VARIABLES: dict[Kind, tuple[str, ...]] = {
    "github": ("GH_TOKEN", "GITHUB_TOKEN"),
    "gitlab": ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", _JOB_TOKEN),
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN"),
}
_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True)
class Token:
    """`source` is the variable or the program that it came from."""

    source: str
    value: str = field(repr=False)

    @property
    def is_job_token(self) -> bool:
        """GitLab's token of a CI job, which can read merge requests and write none."""
        return self.source == _JOB_TOKEN


def find_token(location: Location, *, is_forks_server: bool, is_stated_server: bool = False) -> Token | None:
    """A token belongs to the server that the environment names for it, and otherwise to that of the fork's remote.

    `is_stated_server` says that the user named this server on the command line.
    """
    servers = configured_servers(location.kind)
    belongs_here = any(map(location.is_on, servers)) if servers else is_forks_server
    if belongs_here or is_stated_server:
        for name in _variables(location):
            if value := os.environ.get(name, "").strip():
                if not (value.isascii() and value.isprintable()) or " " in value:
                    raise InputError(f"{name} holds characters that no token has", hint="Copy the token again.")
                return Token(name, value)
    return _from_gh(location) if location.kind == "github" and is_forks_server else None


def has_any_token() -> bool:
    return any(os.environ.get(name) for names in (*_VARIABLES.values(), _ENTERPRISE_VARIABLES) for name in names)


def missing_token(location: Location) -> InputError:
    names = [name for name in _variables(location) if name != _JOB_TOKEN]
    message = f"writing to {NAMES[location.kind]} needs a token, and there is none for this server"
    hint = f"Set {' or '.join(names[:2])}."
    if (servers := configured_servers(location.kind)) and not any(map(location.is_on, servers)):
        hint = f"The environment ties its tokens to {servers[0].url} To use them here, pass --forge-url."
    elif os.environ.get(_JOB_TOKEN) and location.kind == "gitlab":
        hint += f" It needs the scope `api`. {_JOB_TOKEN} cannot write a merge request."
    return InputError(message, where=location.url, hint=hint)


def _variables(location: Location) -> tuple[str, ...]:
    is_enterprise = location.kind == "github" and location.server.host != "github.com"
    return (*(_ENTERPRISE_VARIABLES if is_enterprise else ()), *_VARIABLES[location.kind])


def _from_gh(location: Location) -> Token | None:
    """GitHub's own command line keeps a token for each host that the user signed in to, for use over HTTPS."""
    server = location.server
    if server.scheme != "https" or not shutil.which("gh"):
        return None
    host = f"{server.host}:{server.port}" if server.port else server.host
    done = run_command(["gh", "auth", "token", "--hostname", host], cwd=Path.cwd(), timeout=30, split=True)
    return Token("gh auth token", done.output.strip()) if not done.code and done.output.strip() else None
