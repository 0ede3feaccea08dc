"""Asks upstream's forge which change one of its pull requests is."""

from __future__ import annotations

import os

from backport.forge.connect import connect, connection_as_git
from backport.forge.landed import change_of
from backport.forge.locate import Location, UnknownForge, locate
from backport.forge.remote import Remote
from backport.forge.tokens import find_token, has_any_token
from backport.model.references import Reference, Repository, parse_reference, parse_repository
from backport.model.values import replace
from backport.read.revisions import Revision
from backport.read.upstream import remote_urls, upstream_remote
from backport.system.git import Git
from backport.system.http import HttpFault

_TIMEOUT_SECONDS = 10


def revision_from_forge(upstream: Git, name: str, fork: Git | None) -> Revision | None:
    """None if the name is no pull request of upstream's, or if no forge answers. Git alone must then tell.

    The forge is asked only where git would have to ask it too, or where it is the fork's own and the user has a token.
    """
    reference, remote = parse_reference(name), upstream_remote(upstream)
    if not reference or not reference.number or reference.commit or not remote:
        return None
    # After `insteadOf`: upstream may really be read from a mirror.
    repository = parse_repository(os.fsdecode(upstream.attempt("ls-remote", "--get-url", remote[0]).out).strip())
    if not repository or not _is_of(reference, repository):
        return None
    forks = parse_repository(remote_urls(fork).get("origin")) if fork else None
    is_in_clone = any(upstream.find_commit(f"{place}/{reference.number}/head") for place in reference.refs)
    if is_in_clone and not (forks and forks.host == repository.host and has_any_token()):
        return None
    connection = replace(connection_as_git(upstream, repository), timeout=_TIMEOUT_SECONDS, retries=1)
    try:
        location = locate(repository, connection, _silent)
        token = find_token(location, is_forks_server=_is_hosted_on(forks, location))
        forge = connect(location, token, connection, _silent, patience=_TIMEOUT_SECONDS)
        if forge.pull_refs not in reference.refs:
            return None
        tip, base = change_of(forge, Remote(upstream, remote[0], location, token), reference.number)
    except (HttpFault, UnknownForge):
        return None
    return Revision(tip, base, reference.number, reference.repository, location.kind)


def _is_of(reference: Reference, repository: Repository) -> bool:
    if reference.repository:
        return reference.repository.is_same(repository)
    return not reference.names_other_project(repository.path)


def _is_hosted_on(repository: Repository | None, location: Location) -> bool:
    if repository is None:
        return False
    return location.is_on(repository if repository.is_web else replace(repository, scheme="https", port=None))


def _silent(message: str) -> None:
    """The waits here are too short to announce."""
