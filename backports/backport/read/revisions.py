"""What a user means by a commit, a range, a merge or a pull request."""

from __future__ import annotations

import re

from msgspec import Struct

from backport.errors import InputError
from backport.model.references import (
    MERGE_REQUEST_REFS,
    Forge,
    Reference,
    Repository,
    parse_reference,
    parse_repository,
    project_of,
)
from backport.read.pull_refs import get_pull_refs
from backport.read.pull_requests import find_change, start_from
from backport.read.upstream import upstream_remote
from backport.system.git import Git


class Revision(Struct, frozen=True):
    """The change from `base` to `tip`. Without a base, that is from the tip's first parent.

    `repository` and `forge` are set where the name of a pull request, or its ref, showed them.
    """

    tip: str
    base: str | None = None
    pull_request: int | None = None
    repository: Repository | None = None
    forge: Forge | None = None


def resolve(git: Git, text: str, repository: str | None = None) -> Revision:
    """`repository` is what the user calls upstream, as `owner/name` or an address."""
    left, dots, right = ("", "", text) if parse_reference(text) else text.replace("...", "..").rpartition("..")
    start = _commit(git, left or "HEAD") if dots else None
    reference = parse_reference(right)
    # A branch may be called `fix/issue#12`.
    if reference and reference.number and not (reference.project and git.find_commit(right)):
        if not reference.commit:
            return _pull_request(git, reference, start, repository)
        if not git.find_commit(reference.commit):
            _check_is_upstreams(git, reference, repository)
            get_pull_refs(git, reference)
    tip = _commit(git, right or "HEAD")
    if not start:
        return Revision(tip)
    base = _merge_base(git, start, tip)
    if base == tip:
        raise InputError(f"the range {text} holds no commit", hint="Write OLDER..NEWER.")
    return Revision(tip, base)


def _pull_request(git: Git, reference: Reference, start: str | None, repository: str | None) -> Revision:
    _check_is_upstreams(git, reference, repository)
    refs, remote = get_pull_refs(git, reference), upstream_remote(git)
    if start and not refs.head:
        raise InputError(f"upstream has no ref for pull request {refs.number}", hint="Check the number and --from.")
    project = project_of(repository or (remote[1] if remote else None))
    tip, base = (refs.head, start_from(git, refs, start)) if start and refs.head else find_change(git, refs, project)
    forge = "gitlab" if refs.place == MERGE_REQUEST_REFS else reference.forge
    return Revision(tip, base, refs.number, reference.repository, forge)


def _check_is_upstreams(git: Git, reference: Reference, repository: str | None) -> None:
    """Each repository counts its pull requests from 1, so another's number would name some other change here."""
    if not reference.project:
        return
    remote = upstream_remote(git)
    addresses = [one for one in map(parse_repository, (repository, remote[1] if remote else None)) if one]
    stated_project = repository if project_of(repository) == repository else None
    projects = [stated_project, *([] if reference.repository else (address.path for address in addresses))]
    if any(project and not reference.names_other_project(project) for project in projects):
        return
    if reference.repository and any(map(reference.repository.is_same, addresses)):
        return
    known = stated_project or next((address.web_url for address in addresses), None)
    theirs = reference.repository.web_url if reference.repository else reference.project
    ours = f"upstream is {known}" if known else "nothing says which repository upstream's clone is of"
    hint = f"Give --from that repository. If upstream is the same one under another name, write pr/{reference.number}."
    raise InputError(f"pull request {reference.number} belongs to {theirs}, and {ours}", hint=hint)


def _commit(git: Git, name: str) -> str:
    """A commit's id is the same in every repository, so its page may be on any of them."""
    if commit := git.find_commit(name):
        return commit
    if (reference := parse_reference(name)) and reference.commit and reference.commit != name:
        return _commit(git, reference.commit)
    remote = upstream_remote(git)
    if remote and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name):
        hint = f"Fetch it: {git.as_typed} fetch {remote[0]} {name}"
    else:
        hint = "Check the name, and fetch upstream if the commit is new (`git fetch --unshallow` in a shallow clone)."
    raise InputError(f"there is no commit `{name}`", where=str(git.folder), hint=hint)


def _merge_base(git: Git, one: str, other: str) -> str:
    done = git.attempt("merge-base", one, other)
    if done.code:
        hint = "In a shallow clone, run `git fetch --unshallow`."
        raise InputError(f"{one[:12]} and {other[:12]} share no history", where=str(git.folder), hint=hint)
    return done.out.decode().strip()
