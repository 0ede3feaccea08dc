"""Works out from a forge's answers which change a pull request is: what landed, or else what is proposed."""

from __future__ import annotations

from backport.errors import InputError
from backport.forge.protocol import Forge, PullCommit, PullRequest
from backport.forge.remote import Remote
from backport.system.git import Git

_MOST_LISTED_COMMITS = 250  # GitHub lists no more.


def change_of(forge: Forge, remote: Remote, number: int) -> tuple[str, str | None]:
    """The last commit of the change, and the commit below it. None stands for the last commit's first parent."""
    git, pull = remote.git, forge.pull_request(number)
    if pull.state != "merged":
        remote.fetch_available({f"{forge.pull_refs}/{number}/head": pull.head})
        return pull.head, _branch_point(git, pull, remote.fetch_branch(pull.base) or pull.start)
    if not pull.landed_as:
        raise _unclear(pull, "the forge names no commit for its merge")
    remote.fetch_available({f"refs/heads/{pull.base}": pull.landed_as})
    remote.fetch_available({pull.landed_as: pull.landed_as})  # The branch may be gone.
    if not git.find_commit(pull.landed_as):
        raise _unclear(pull, f"upstream no longer has {pull.landed_as[:12]}, which it landed as")
    if pull.landed_as == pull.head:  # It was fast-forwarded.
        start = _branch_point(git, pull, pull.start)
        return pull.head, None if start == git.find_commit(f"{pull.head}^") else start
    if git.find_commit(f"{pull.landed_as}^2"):
        return pull.landed_as, None
    return pull.landed_as, _start_of_rebase(forge, git, pull, pull.landed_as)


def _branch_point(git: Git, pull: PullRequest, base: str | None) -> str:
    bases = git.attempt("merge-base", "--all", pull.head, base).out.decode().split() if base else []
    if len(bases) != 1 or bases[0] == pull.head:
        raise _unclear(pull, f"the clone does not show where it left `{pull.base}`")
    return bases[0]


def _start_of_rebase(forge: Forge, git: Git, pull: PullRequest, last: str) -> str | None:
    """The commit below the rebased commits. None if only one commit landed, as in a squash.

    A rebase drops commits that are empty or merged already, so the landed ones are recognised and not counted.
    """
    own = forge.commits_of(pull.number)
    unmatched = [_identity(commit) for commit in own]
    listing = git.text("log", "-z", "--first-parent", f"--max-count={len(own)}", "--format=%H %at %B", last)
    rebased: list[str] = []
    for commit, authored, message in (row.split(" ", 2) for row in listing.split("\0")[:-1]):
        identity = _identity(PullCommit(commit, message, float(authored)))
        if identity not in unmatched or (rebased and _landed_by_another(forge, pull, commit)):
            break
        unmatched.remove(identity)
        rebased.append(commit)
    if len(own) == _MOST_LISTED_COMMITS:
        raise _unclear(pull, f"the forge lists only {_MOST_LISTED_COMMITS} of its commits")
    return git.find_commit(f"{rebased[-1]}^") if len(rebased) > 1 else None


def _identity(commit: PullCommit) -> tuple[int, str]:
    """What a rebase keeps. A forge may add lines to the end of a message."""
    return int(commit.authored), commit.message.strip().partition("\n")[0]


def _landed_by_another(forge: Forge, pull: PullRequest, commit: str) -> bool:
    """A pull request that was stacked on another lists that one's commits too."""
    numbers = forge.merged_with(commit)
    return bool(numbers) and pull.number not in numbers


def _unclear(pull: PullRequest, why: str) -> InputError:
    message = f"cannot tell which change pull request {pull.number} is: {why}"
    return InputError(message, where=pull.url, hint="Name the commit that landed, or a range: OLDER..NEWER.")
