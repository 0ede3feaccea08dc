"""What the stored formats share."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

Format = Literal[1]
# A pattern's description finishes the sentence "this is not ..." in an error.
Name = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$(?!\n)",
        max_length=100,
        description="a name of letters, digits, dots, dashes and underscores",
    ),
]
CommitId = Annotated[
    str, Meta(pattern=r"^[0-9a-f]{7,64}$(?!\n)", description="a commit id of at least 7 lower-case hexadecimal digits")
]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)", description="a SHA-256 digest in lower case")]
RelativePath = Annotated[
    str, Meta(pattern=r"^(?!/)(?!(.*/)?\.\.(/|$))[^\x00\n]+$", description="a relative path without `..`")
]


class Stored(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """The base of every stored structure."""


class Probe(Stored, frozen=True, kw_only=True, rename={"scope": "in"}):
    """A question about a tree's source, answered without running it.

    It holds when one of `files` (paths or globs) exists, defines `in`, and there has the word `text` and code that
    fits the pattern `matches`. With `absent`, it holds when none does.
    """

    files: Annotated[tuple[RelativePath, ...], Meta(min_length=1)]
    scope: str | None = None
    text: str | None = None
    matches: str | None = None
    absent: bool = False


class Evidence(Stored, frozen=True, kw_only=True):
    """A claim in words, and the probes that must all hold for it."""

    reason: str
    when: Annotated[tuple[Probe, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if all(probe.absent for probe in self.when):
            raise ValueError("needs a probe that finds something: absence alone is no evidence")
