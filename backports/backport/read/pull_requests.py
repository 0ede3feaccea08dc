"""Works out from git alone which change a pull request is.

A merged one is the commit that landed. Any other runs from where it left upstream's branches to its head. Where git
leaves room for two answers, the user is asked for a range.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from backport.errors import InputError
from backport.model.references import pull_request_of
from backport.read.pull_refs import PullRefs
from backport.system.git import Git

_MOST_COMPARED_FILES = 200
_CHANGED_LINE = re.compile(rb"^(?!\+\+\+ |--- )[-+].*", re.MULTILINE)


class Span(NamedTuple):
    """The change from `base` to `tip`. Without a base, that is from the tip's first parent."""

    tip: str
    base: str | None = None


class _Commit(NamedTuple):
    id: str
    parents: list[str]
    authored: str  # The author and the time, which a rebase keeps.
    message: str


def find_change(git: Git, refs: PullRefs, project: str | None) -> Span:
    if landed := _landed_commit(git, refs, project):
        return Span(landed.id, _start_of_rebase(git, refs, landed))
    if not refs.head:
        hint = "Check the number and --from. If the forge has deleted its ref, name the commit that landed."
        raise InputError(f"upstream has no pull request {refs.number}", where=str(git.folder), hint=hint)
    if refs.trial_merge:
        [merge] = _log(git, [refs.trial_merge], "-1")
        if merge.parents[1:] == [refs.head]:  # Otherwise it is stale: a forge makes none for a head with conflicts.
            return Span(refs.head, start_from(git, refs, merge.parents[0]))
    return Span(refs.head, _start_among_branches(git, refs))


def start_from(git: Git, refs: PullRefs, target: str) -> str:
    """Where the pull request left the branch that it is meant for, also once it has been merged there."""
    assert refs.head
    later = _log(git, [f"^{refs.head}", target], "--ancestry-path")
    before_merge = _before_merges(later, refs.head)
    if not before_merge and (later or target == refs.head):
        raise _unclear(refs, "it was fast-forwarded, so git does not show where it began")
    return _branch_point(git, refs, before_merge[-1:] or [target])


def _landed_commit(git: Git, refs: PullRefs, project: str | None) -> _Commit | None:
    """The commit on upstream's branches whose message says that it merged this pull request."""

    def naming(tips: Iterable[str | None]) -> list[_Commit]:
        revisions = [*filter(None, tips), *([f"^{refs.head}"] if refs.head else [])]
        commits = _log(git, revisions, "--extended-regexp", f"--grep=[#!/]{refs.number}([^0-9]|$)")
        stated = ((commit, pull_request_of(commit.message, project)) for commit in commits if commit.parents)
        return [commit for commit, one in stated if one and one.number == refs.number and refs.place in one.refs]

    # A copy on a release branch has the same message, so the default branch goes first.
    named = naming([refs.default_branch]) or naming(refs.branches.values())
    if not named:
        return None
    alike = [commit for commit in named if not refs.head or _is_change_of(git, commit, refs.head)]
    if len(alike) > 1 and refs.head:  # A rebase may write the number into each commit.
        [head] = _log(git, [refs.head], "-1")
        last = alike[0]
        start = _start_of_rebase(git, refs, last) if last.authored == head.authored else None
        if start and {commit.id for commit in alike} <= {commit.id for commit in _log(git, [f"^{start}", last.id])}:
            return last
    if len(alike) != 1:
        ids = ", ".join(commit.id[:12] for commit in (alike or named)[:5])
        why = "several commits say that they landed it" if alike else "a commit that names it makes another change"
        raise _unclear(refs, f"{why}: {ids}")
    return alike[0]


def _is_change_of(git: Git, commit: _Commit, head: str) -> bool:
    """Whether the head has most of the commit's change. A later repair may name the same pull request."""
    if head in commit.parents[1:]:
        return True
    compare = ("--literal-pathspecs", "diff-tree", "-r", "--no-renames", commit.parents[0])
    paths = git.text(*compare, commit.id, "-z", "--name-only").split("\0")[:-1][:_MOST_COMPARED_FILES]
    landed, proposed = (git.attempt(*compare, tip, "-U0", "--", *paths) for tip in (commit.id, head))
    if not paths or landed.code or proposed.code:
        return False
    lines = set(_CHANGED_LINE.findall(landed.out))
    if not lines:  # Only binary files or modes changed.
        return landed.out == proposed.out
    return 2 * len(lines.intersection(_CHANGED_LINE.findall(proposed.out))) > len(lines)


def _start_of_rebase(git: Git, refs: PullRefs, landed: _Commit) -> str | None:
    """The commit below the pull request's commits, if several were rebased and `landed` is the last of them."""
    if not refs.head or len(landed.parents) > 1:
        return None
    own = _log(git, [f"^{landed.id}", refs.head], "--no-merges", "--topo-order")
    copies = _log(git, [landed.id], "--first-parent", f"--max-count={len(own)}")
    if not own or own[0].authored != landed.authored:
        return None
    start = None
    for original, copy in zip(own[1:], copies[1:], strict=False):
        is_copy = copy.authored == original.authored and _subject(copy) == _subject(original)
        if not is_copy or not copy.parents or _landed_another(copy, refs):
            break
        start = copy.parents[0]
    return start


def _start_among_branches(git: Git, refs: PullRefs) -> str:
    """The nearest commit below the head that one of upstream's branches has."""
    assert refs.head
    tips = {*refs.branches.values(), *filter(None, [refs.default_branch])}
    later = _log(git, [f"^{refs.head}", *tips], "--ancestry-path")
    with_head = tips & {refs.head, *(commit.id for commit in later)}
    before_merge = _before_merges(later, refs.head)
    if refs.default_branch in with_head:
        start = start_from(git, refs, refs.default_branch)
    else:
        start = _branch_point(git, refs, [*(tips - with_head), *before_merge])
    own = _log(git, [f"^{start}", refs.head])
    if len(own) == 1:
        return start
    # Several commits, and some may be those of a branch that git does not show as the target.
    ahead = sorted(name for name, tip in refs.branches.items() if tip in with_head and tip != refs.head)
    if ahead and not before_merge:
        raise _unclear(refs, f"the branch `{ahead[0]}` has its commits, and may be the one that it was meant for")
    tags = git.text("tag", f"--merged={refs.head}", f"--no-merged={start}")
    if tags or any(_landed_another(commit, refs) for commit in own[1:]):
        raise _unclear(refs, "a tag or another pull request's merge lies among the commits that seem to be its own")
    return start


def _branch_point(git: Git, refs: PullRefs, targets: list[str]) -> str:
    assert refs.head
    if not targets:
        raise _unclear(refs, "upstream has no branch that it could be meant for")
    bases = git.attempt("merge-base", "--all", refs.head, *targets).out.decode().split()
    if not bases:
        message = f"pull request {refs.number} shares no history with the branch that it is for"
        raise InputError(message, where=str(git.folder), hint="In a shallow clone, run `git fetch --unshallow`.")
    if len(bases) > 1:
        raise _unclear(refs, f"it joins several lines of history, at {', '.join(base[:12] for base in bases)}")
    return bases[0]


def _before_merges(later: list[_Commit], head: str) -> list[str]:
    """Where each branch stood when the head was merged into it, newest first."""
    with_head = {head, *(commit.id for commit in later)}
    return [one.parents[0] for one in later if head in one.parents[1:] and one.parents[0] not in with_head]


def _landed_another(commit: _Commit, refs: PullRefs) -> bool:
    stated = pull_request_of(commit.message)
    return stated is not None and stated.number != refs.number and refs.place in stated.refs


def _subject(commit: _Commit) -> str:
    return commit.message.partition("\n")[0]


def _log(git: Git, revisions: Iterable[str], *options: str) -> list[_Commit]:
    """Newest first. The revisions go in on standard input, as upstream may have thousands of branches."""
    names = list(revisions)
    if all(name.startswith("^") for name in names):  # Git would take HEAD.
        return []
    listing = git.text("log", "-z", "--format=%H %P%n%ae %at%n%B", *options, "--stdin", stdin="\n".join(names).encode())
    rows = (row.split("\n", 2) for row in listing.split("\0")[:-1])
    return [_Commit(ids.split()[0], ids.split()[1:], authored, message) for ids, authored, message in rows]


def _unclear(refs: PullRefs, why: str) -> InputError:
    hint = "Name the commit that landed" + (
        f", or a range: BASE..{refs.place}/{refs.number}/head." if refs.head else "."
    )
    return InputError(f"cannot tell which change pull request {refs.number} is: {why}", hint=hint)
