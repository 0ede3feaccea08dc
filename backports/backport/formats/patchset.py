"""patch.yaml: one version of one fix."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from backport.formats.common import CommitId, Evidence, Format, Name, Probe, RelativePath, Sha256, Stored
from backport.formats.regression import Regression

Patterns = tuple[Annotated[str, Meta(min_length=1)], ...]


class Origin(Stored, frozen=True, kw_only=True):
    """Where a fix comes from. What cannot be established is left out."""

    repository: str | None = None
    pull_request: Annotated[int, Meta(ge=1)] | None = None
    commit: CommitId | None = None
    author: str | None = None
    date: str | None = None
    url: str | None = None


class Prerequisite(Stored, frozen=True, kw_only=True):
    """Something that the fork must have first, and the probes that find it."""

    reason: str
    origin: Origin = Origin()
    when: Annotated[tuple[Probe, ...], Meta(min_length=1)]


class Alternative(Stored, frozen=True, kw_only=True, rename={"scope": "in"}):
    """An edit for one shape of the code.

    In the definition `in` of one of `files`, `match` must fit exactly `count` places. Each is replaced, or gets
    code before or after it. The edit is there already when every pattern of `present` fits. An alternative
    without `match` only recognises the fix in other words.
    """

    files: Annotated[tuple[RelativePath, ...], Meta(min_length=1)]
    scope: str | None = None
    when: tuple[Probe, ...] = ()
    conventions: dict[str, str] = {}
    match: str | None = None
    count: Annotated[int, Meta(ge=1)] = 1
    replace: str | None = None
    before: str | None = None
    after: str | None = None
    present: Annotated[Patterns, Meta(min_length=1)]

    def __post_init__(self) -> None:
        acts = self.replace is not None or self.before is not None or self.after is not None
        if acts != (self.match is not None):
            raise ValueError("`match` goes together with `replace`, `before` or `after`")


class Edit(Stored, frozen=True, kw_only=True):
    """One part of a fix. It is needed wherever the probes of `when` hold and the adapter has these `conventions`."""

    name: str
    when: tuple[Probe, ...] = ()
    conventions: dict[str, str] = {}
    alternatives: Annotated[tuple[Alternative, ...], Meta(min_length=1)]


class Commit(Stored, frozen=True, kw_only=True):
    """An upstream commit that a diff was recorded from, verbatim."""

    id: CommitId | None = None
    author: str | None = None
    date: str | None = None
    message: str = ""


class PatchSet(Stored, frozen=True, kw_only=True):
    """A fix: either structural `edits` or recorded `diffs`.

    `bases` gives, by upstream path, the SHA-256 of each file as the first diff found it. It is kept in `base/`.
    `headers` are the DEP-3 fields of a patch that came from a quilt series.
    """

    format: Format
    name: Name
    version: Annotated[int, Meta(ge=1)]
    title: str
    description: str = ""
    engine: Name | None = None
    origin: Origin = Origin()
    advisories: tuple[str, ...] = ()
    prerequisites: tuple[Prerequisite, ...] = ()
    not_affected: tuple[Evidence, ...] = ()
    edits: tuple[Edit, ...] = ()
    diffs: tuple[RelativePath, ...] = ()
    bases: dict[str, Sha256] = {}
    commits: tuple[Commit, ...] = ()
    headers: dict[str, str] = {}
    left_out: tuple[str, ...] = ()
    regression: Regression | None = None

    def __post_init__(self) -> None:
        if bool(self.edits) == bool(self.diffs):
            raise ValueError("a patch set has either `edits` or `diffs`")


class PortSpec(Stored, frozen=True, kw_only=True):
    """ports/NAME.yaml: the conflicts, by path and digest, that ports/NAME.patch resolves."""

    format: Format
    conflicts: dict[str, tuple[Sha256, ...]]
