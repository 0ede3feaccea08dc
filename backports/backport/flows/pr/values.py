"""What passes between the steps of a pull request."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from backport.flows.pr.marker import Key, branch_name
from backport.forge.protocol import PullRequest
from backport.result import Result

FullCommitId = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$(?!\n)")]
Action = Literal[
    "opened", "updated", "would-open", "would-update", "duplicate", "declined", "left-alone", "not-needed", "stopped"
]


class Search(Struct, frozen=True, kw_only=True):
    """What the search for duplicates looked at. The lists hold numbers of pull requests.

    `compared` change one of the fix's files, so their code was read. `mentioning` name the fix and lack it. `having`
    have it, and came after ours. `unread` are those whose code could not be had.
    """

    total: int = 0
    compared: tuple[int, ...] = ()
    mentioning: tuple[int, ...] = ()
    having: tuple[int, ...] = ()
    unread: tuple[int, ...] = ()


class Proposal(Struct, frozen=True, kw_only=True):
    """Commits from `start` to `head` that only this clone has, and all that their pull request will say.

    `asked` are the fixes that were named, and `carried` those that the pull request stands for. `replaces` is where
    the forge had the branch. If the fixes stopped, the one commit is empty, and `to_finish` holds the arguments with
    which a person applies them by hand.
    """

    asked: Annotated[tuple[Key, ...], Meta(min_length=1)]
    carried: tuple[Key, ...]
    base: str
    start: FullCommitId
    head: FullCommitId
    replaces: FullCommitId | None
    results: list[Result]
    search: Search
    is_draft: bool
    to_finish: tuple[str, ...] = ()

    @property
    def branch(self) -> str:
        return branch_name(self.base, self.asked)


class Outcome(Struct, kw_only=True):
    """What became of the fixes on one base branch. `--json` prints it, so fields may be added and never removed.

    `number` and `url` are of our pull request, or of the one that made ours needless. `is_complete` says that each
    fix is in the base branch or on its way there.
    """

    base: str
    branch: str
    action: Action
    is_complete: bool
    reason: str = ""
    hint: str | None = None
    number: int | None = None
    url: str | None = None
    draft: bool = False
    commit: str | None = None
    title: str | None = None
    description: str | None = None
    results: list[Result] = []

    def about(self, pull: PullRequest | None) -> Outcome:
        if pull:
            self.number, self.url, self.draft = pull.number, pull.url, pull.is_draft
        return self
