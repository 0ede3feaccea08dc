"""Gets a pull request's head and upstream's branches, from the clone or its remote. No ref of the clone moves."""

from __future__ import annotations

import os

from msgspec import Struct

from backport.errors import EnvironmentFault, InputError
from backport.model.references import MERGE_REQUEST_REFS, Reference
from backport.read.upstream import upstream_remote
from backport.system.git import Git

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=", "--stdin")


class PullRefs(Struct, frozen=True):
    """Commit ids that the clone has. `head` is None if upstream has no ref for this number, or has it no longer.

    `place` is the folder of refs that had the head. `trial_merge` is the forge's own merge of an open pull request.
    """

    number: int
    place: str
    head: str | None
    trial_merge: str | None
    default_branch: str | None
    branches: dict[str, str]


def get_pull_refs(git: Git, reference: Reference) -> PullRefs:
    assert reference.number
    heads = {f"{place}/{reference.number}/head": place for place in reference.refs}
    names = [*heads, *(f"{place}/{reference.number}/merge" for place in reference.refs)]
    remote = upstream_remote(git)
    ids = _local_refs(git, names, remote[0] if remote else None)
    if remote and ids.keys().isdisjoint(heads):
        ids = _fetch_refs(git, names, remote[0])
    found = [name for name in heads if name in ids]
    if len({ids[name] for name in found}) > 1:
        raise InputError(f"upstream has both {' and '.join(found)}, and they differ", hint="Name the one you mean.")
    # GitLab is the one that deletes a head, two weeks after the merge.
    place = heads[found[0]] if found else MERGE_REQUEST_REFS if MERGE_REQUEST_REFS in reference.refs else ""
    return PullRefs(
        reference.number,
        place,
        head=ids[found[0]] if found else None,
        trial_merge=ids.get(f"{place}/{reference.number}/merge"),
        default_branch=ids.get("HEAD"),
        branches=_below("refs/heads/", ids),
    )


def _local_refs(git: Git, names: list[str], remote: str | None) -> dict[str, str]:
    """Named as on upstream. A clone that tracks upstream's branches may have others of its own, which do not count."""
    tracking = f"refs/remotes/{remote}/"
    ids = _ids_by_name(git.run("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads", tracking, *names))
    tracked = _below(tracking, ids)
    default = tracked.pop("HEAD", None) or git.find_commit("HEAD")
    branches = {f"refs/heads/{name}": commit for name, commit in (tracked or _below("refs/heads/", ids)).items()}
    return {name: ids[name] for name in names if name in ids} | branches | ({"HEAD": default} if default else {})


def _fetch_refs(git: Git, names: list[str], remote: str) -> dict[str, str]:
    listing = git.attempt("ls-remote", "--", remote, "HEAD", "refs/heads/*", *names)
    if listing.code:
        raise EnvironmentFault(f"the remote `{remote}` cannot be reached: {listing.err}", where=str(git.folder))
    # `ls-remote` matches the end of a name, so it also lists such refs as refs/remotes/origin/HEAD.
    rows = _ids_by_name(listing.out).items()
    ids = {name: commit for name, commit in rows if name in ("HEAD", *names) or name.startswith("refs/heads/")}
    if ids:
        git.run(*_FETCH, "--", remote, stdin=os.fsencode("".join(f"{name}\n" for name in ids)))
    return ids


def _ids_by_name(listing: bytes) -> dict[str, str]:
    return {name: commit for commit, name in (os.fsdecode(row).split("\t") for row in listing.splitlines())}


def _below(folder: str, ids: dict[str, str]) -> dict[str, str]:
    return {name.removeprefix(folder): commit for name, commit in ids.items() if name.startswith(folder)}
