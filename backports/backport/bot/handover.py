"""What the job that proves hands to the job that publishes.

Upstream's tests ran in the first job and could have changed the file. So it holds no Markdown and no name of a ref,
and its commits are checked before they are pushed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from backport.errors import InputError
from backport.flows.pr import seal
from backport.flows.pr.dashboard import Dashboard
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.marker import Key
from backport.flows.pr.values import Proposal
from backport.model.tree import File
from backport.model.values import replace
from backport.system.disk import put
from backport.system.git import Git

LARGEST_FILE_BYTES = 256 << 20
_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/(workflows|actions)/|\.gitlab/|\.gitlab-ci\.yml$")


class Handover(msgspec.Struct, kw_only=True):
    """`answered` are the ticked boxes that were acted on. `faults` are the machine's, which the next run may not meet.

    `pack` holds the proposals' commits, as git packs them.
    """

    format: Literal[1] = 1
    repository: str
    dashboard: Dashboard
    proposals: list[Proposal]
    answered: list[Key]
    faults: list[str]
    pack: bytes = b""


def workflows_among(paths: Iterable[str]) -> list[str]:
    """A pushed workflow runs with the repository's secrets before anyone has read it, so the bot pushes none."""
    return [path for path in paths if _WORKFLOW.match(path)]


def save(handover: Handover, git: Git, path: Path) -> None:
    ranges = "".join(f"{proposal.head}\n^{proposal.start}\n" for proposal in handover.proposals)
    pack = git.run("pack-objects", "--quiet", "--revs", "--stdout", stdin=ranges.encode()) if ranges else b""
    put(path.absolute(), File(msgspec.json.encode(replace(handover, pack=pack))))


def load(path: Path, hosted: HostedFork, base: str) -> Handover:
    """Also brings the commits into the clone."""
    hint = "Make it with `backport bot --prepare FILE`, in the same version and for the same repository and --base."
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise InputError(f"is larger than {LARGEST_FILE_BYTES >> 20} MB", where=str(path), hint=hint)
    try:
        handover = msgspec.json.decode(path.read_bytes(), type=Handover)
    except msgspec.DecodeError as error:
        raise InputError(f"is not a prepared run: {error}", where=str(path), hint=hint) from None
    if handover.repository.lower() != hosted.remote.location.url.lower() or handover.dashboard.base != base:
        message = f"was prepared for the branch `{handover.dashboard.base}` of {handover.repository}"
        raise InputError(message, where=str(path), hint=hint)
    tip = hosted.fetch_base(base)
    if handover.pack and (done := hosted.git.attempt("unpack-objects", "-q", stdin=handover.pack)).code:
        raise InputError(f"its commits cannot be read: {done.err}", where=str(path), hint=hint)
    for proposal in handover.proposals:
        if fault := _fault_in(proposal, hosted, base, tip):
            raise InputError(f"its pull request for {proposal.asked[0]} {fault}", where=str(path), hint=hint)
    return handover


def _fault_in(proposal: Proposal, hosted: HostedFork, base: str, base_tip: str) -> str | None:
    git = hosted.git
    if proposal.base != base or len(proposal.asked) > 1 or proposal.carried != proposal.asked:
        return "is not for one fix on this branch"
    for newer in (base_tip, proposal.head):
        if git.attempt("merge-base", "--is-ancestor", proposal.start, newer).code:
            return f"does not start from `{base}`, or this clone is too shallow to show it"
    changed = git.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", proposal.start, proposal.head)
    if workflows := workflows_among(os.fsdecode(changed).split("\0")):
        return f"changes {workflows[0]}"
    tip = hosted.remote.fetch_branch(proposal.branch)
    if tip and tip == proposal.replaces and not seal.may_be_replaced(git, tip, base_tip):
        return "would overwrite a person's commits"
    return None
