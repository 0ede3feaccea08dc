"""What a user means by a commit, a range, a merge or a pull request."""

from __future__ import annotations

import re
from dataclasses import dataclass

from backport.errors import EnvironmentFault, InputError
from backport.read.upstream import upstream_remote
from backport.system.git import Git

_PULL_REQUEST = re.compile(r"(?:#|pr[/:-]|(?:refs/)?pull/|https?://\S+/pull/)([1-9]\d{0,8})(?:/head|/files|/)?", re.I)


@dataclass(frozen=True)
class Revision:
    """The change from `base` to `tip`. Without a base, that is from the tip's first parent."""

    tip: str
    base: str | None = None
    pull_request: int | None = None


def resolve(git: Git, text: str) -> Revision:
    left, dots, right = text.replace("...", "..").rpartition("..")
    number = _PULL_REQUEST.fullmatch(right)
    if number:
        tip, target = _pull_request(git, int(number[1]))
        return Revision(tip, _branch_point(git, _commit(git, left) if dots else target, tip), int(number[1]))
    tip = _commit(git, right or "HEAD")
    if not dots:
        return Revision(tip)
    base = _merge_base(git, _commit(git, left or "HEAD"), tip)
    if base == tip:
        raise InputError(f"the range {text} holds no commit", hint="Write OLDER..NEWER.")
    return Revision(tip, base)


def _commit(git: Git, name: str) -> str:
    if commit := git.find_commit(name):
        return commit
    remote = upstream_remote(git)
    if remote and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name):
        hint = f"Fetch it: git -C {git.folder} fetch {remote[0]} {name}"
    else:
        hint = "Check the name, and fetch upstream if the commit is new (`git fetch --unshallow` in a shallow clone)."
    raise InputError(f"there is no commit `{name}`", where=str(git.folder), hint=hint)


def _merge_base(git: Git, one: str, other: str) -> str:
    done = git.attempt("merge-base", one, other)
    if done.code:
        hint = "In a shallow clone, run `git fetch --unshallow`."
        raise InputError(f"{one[:12]} and {other[:12]} share no history", where=str(git.folder), hint=hint)
    return done.out.decode().strip()


def _pull_request(git: Git, number: int) -> tuple[str, str]:
    """Its head, and the branch that it is meant for. Fetching moves no ref of the clone."""
    head, merge = f"refs/pull/{number}/head", f"refs/pull/{number}/merge"
    remote = upstream_remote(git)
    if tip := git.find_commit(head):
        return tip, git.find_commit(f"{merge}^") or _commit(git, "HEAD")
    if remote is None:
        raise InputError(f"has no {head}, and no remote to fetch it from", where=str(git.folder), hint="Name a URL.")
    listing = git.attempt("ls-remote", "--", remote[0], "HEAD", head, merge)
    if listing.code:
        raise EnvironmentFault(f"the remote `{remote[0]}` cannot be reached: {listing.err}", where=str(git.folder))
    ids = {name: commit for commit, name in (row.split("\t") for row in listing.out.decode().splitlines())}
    if head not in ids:
        raise InputError(f"upstream has no pull request {number}", hint="Check the number and --from.")
    git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--", remote[0], *ids)
    return _commit(git, ids[head]), _commit(git, f"{ids[merge]}^" if merge in ids else ids.get("HEAD", "HEAD"))


def _branch_point(git: Git, target: str, tip: str) -> str:
    """Where the pull request left its target, also once it has been merged there."""
    base = _merge_base(git, target, tip)
    if base != tip:
        return base
    for row in reversed(git.text("rev-list", "--parents", "--ancestry-path", f"{tip}..{target}").splitlines()):
        parents = row.split()[1:]
        if tip in parents[1:]:
            return _merge_base(git, parents[0], tip)
    hint = "Name its commits as a range, BASE..HEAD."
    raise InputError("the pull request was fast-forwarded, so git does not show where it began", hint=hint)
