"""The fork as its forge has it."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from backport.errors import InputError
from backport.flows.workspace import Workspace
from backport.forge.connect import connect, connection_as_git
from backport.forge.locate import locate, parse_server
from backport.forge.protocol import Forge
from backport.forge.remote import Remote
from backport.forge.tokens import find_token, missing_token
from backport.model.references import Forge as Kind
from backport.model.references import Repository, parse_repository
from backport.model.values import replace
from backport.read.target import open_target
from backport.read.upstream import remote_urls
from backport.system.git import Git


class HostedFork(Struct, frozen=True):
    forge: Forge
    remote: Remote
    default_branch: str
    progress: Callable[[str], None]

    @property
    def git(self) -> Git:
        return self.remote.git

    def fetch_base(self, base: str) -> str:
        """The commit at which the forge has this branch now."""
        if tip := self.remote.fetch_branch(base):
            return tip
        hint = f"--base names a branch on the forge, such as {self.default_branch}. Push it first if it is new."
        raise InputError(f"the remote `{self.remote.name}` has no branch `{base}`", hint=hint)


def open_hosted(
    workspace: Workspace,
    remote: str,
    progress: Callable[[str], None],
    *,
    kind: Kind | None,
    url: str | None,
    to_write: bool,
) -> HostedFork:
    """Fails now on what would fail later: no forge, no token, or a token that does not see the repository.

    `kind` and `url`, the forge's home page, overrule what the remote shows.
    """
    git = workspace.target.git
    if git is None:
        raise InputError("a pull request needs a git repository, and this is a plain folder", hint="Name it with -C.")
    repository = _address_of(git, remote)
    server = parse_server(url) if url else None
    if url and not server:
        raise InputError("--forge-url is not an HTTP address", hint="Give the forge's home page.")
    connection = connection_as_git(git, server or repository)
    location = locate(repository, connection, progress, kind=kind, server=server)
    token = find_token(location, is_forks_server=True, is_stated_server=server is not None)
    if to_write and (token is None or token.is_job_token):
        raise missing_token(location)
    forge = connect(location, token, connection, progress)
    return HostedFork(forge, Remote(git, remote, location, token), forge.default_branch(), progress)


def remote_address(git: Git, remote: str) -> Repository | None:
    """As it is written, or else as git's `insteadOf` spells it out."""
    written = remote_urls(git).get(remote)
    return parse_repository(written) or parse_repository(written and git.text("remote", "get-url", "--", remote))


def _address_of(git: Git, remote: str) -> Repository:
    if remote not in (names := remote_urls(git)):
        hint = (
            f"Name the fork's with --remote. There are: {', '.join(names)}." if names else "Add it: `git remote add`."
        )
        raise InputError(f"this clone has no remote `{remote}`", hint=hint)
    if repository := remote_address(git, remote):
        return repository
    raise InputError(f"the remote `{remote}` is a folder, and is on no forge", hint="Name another with --remote.")


def workspace_at(workspace: Workspace, commit: str, branch: str | None = None) -> Workspace:
    """The same fork and upstream, read from a commit. A write there makes `branch` and leaves the work tree alone."""
    moved = replace(workspace, target=open_target(workspace.target.folder, onto=commit, branch=branch))
    if workspace.has_upstream:  # That commit's backport.yaml may not name it, and a URL is fetched only once.
        moved.source, moved.upstream = workspace.source or workspace.config.upstream, workspace.upstream
    return moved
