"""How our pull requests are known again: by their branch's name, and by a marker in their description."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from backport.forge.protocol import PullRequest
from backport.model.fix import Fix
from backport.system.cache import digest_of

Key = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$(?!\n)", max_length=120)]
"""A fix's name in a branch and in a marker. It stays the same from run to run."""
Opener = Literal["pr", "bot"]

_MARKER = re.compile(r"<!-- backport (\{[^<>\n]*\}) -->")


class Marker(msgspec.Struct, frozen=True):
    """`name` is the end of the branch's name, `fixes` what the branch carries, and `head` the commit described."""

    name: str
    fixes: tuple[Key, ...]
    head: str
    by: Opener

    def as_comment(self) -> str:
        return f"<!-- backport {msgspec.json.encode(self).decode()} -->"


class OwnPull(Struct, frozen=True):
    """A pull request that `pr` or `bot` opened."""

    pull: PullRequest
    marker: Marker


def key_of(fix: Fix) -> Key:
    """A patch set's next version, and the next head of upstream's pull request, keep the key."""
    origin = fix.spec.origin
    if fix.source == "commit":
        name = f"pr-{origin.pull_request}" if ".." in fix.label and origin.pull_request else fix.label
    else:
        name = fix.spec.name if fix.source == "patch-set" else f"{fix.spec.name[:40]}-{fix.digest[:12]}"
    # Git refuses a ref that ends in `.lock`.
    return re.sub(r"[^A-Za-z0-9]{2,}|[^A-Za-z0-9._-]|\.(?=lock$)", "-", name).strip("._-")


def keys_of(fix: Fix) -> list[Key]:
    """The fix's key, and that of the upstream commit behind it."""
    commit = fix.spec.origin.commit
    return list(dict.fromkeys([key_of(fix), *([commit[:12]] if commit else [])]))


def batch_name(keys: Sequence[Key]) -> str:
    """The order in which the fixes were named plays no part."""
    first, *others = sorted(set(keys))
    return f"{first}-and-{len(others)}-more-{digest_of(others)[:8]}" if others else first


def branch_name(base: str, keys: Sequence[Key]) -> str:
    return f"backport/{base}/{batch_name(keys)}"


def read_marker(pull: PullRequest) -> Marker | None:
    """Anyone can write a marker. It counts only from a branch of that name, which takes the right to push."""
    for text in reversed(_MARKER.findall(pull.body)):
        try:
            marker = msgspec.json.decode(text, type=Marker)
        except msgspec.DecodeError:
            continue
        if pull.is_internal and pull.branch.startswith("backport/") and pull.branch.endswith(f"/{marker.name}"):
            return marker
    return None


def own_pulls(pulls: Iterable[PullRequest], base: str) -> list[OwnPull]:
    """Ours for this base branch, newest first."""
    for_base = sorted((pull for pull in pulls if pull.base == base), key=lambda pull: -pull.number)
    return [OwnPull(pull, marker) for pull in for_base if (marker := read_marker(pull))]


def latest_for(own: Sequence[OwnPull], keys: Iterable[Key]) -> OwnPull | None:
    """The pull request that has the last word on a fix: an open one, or else the newest."""
    wanted = set(keys)
    carrying = [one for one in own if not wanted.isdisjoint(one.marker.fixes)]
    return next((one for one in carrying if one.pull.state == "open"), next(iter(carrying), None))


def open_by_bot(own: Sequence[OwnPull]) -> int:
    """How many count against the bot's limit."""
    return sum(one.pull.state == "open" and one.marker.by == "bot" for one in own)
