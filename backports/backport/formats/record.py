"""The predicate of a record: what SLSA provenance and test results cannot say.

Unlike the formats that people type, this one ignores unknown fields, as in-toto asks. So fields may be added within
format 1, and none may be removed or change its meaning.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from backport.result import Result

RECORD_FORMAT = 1
Event = Literal["applied", "verified", "upgraded", "reverted", "retired"]


class Open(Struct, omit_defaults=True, frozen=True):
    """The base of every structure in a record."""


class RecordedOrigin(Open, frozen=True, kw_only=True):
    repository: str | None = None
    pull_request: int | None = None
    commit: str | None = None
    author: str | None = None
    date: str | None = None
    url: str | None = None
    commits: tuple[str, ...] = ()
    co_authors: tuple[str, ...] = ()


class RecordedFix(Open, frozen=True, kw_only=True):
    """`label` is what the commands call the fix. `digest` is the SHA-256 of its whole content."""

    label: str
    source: Literal["patch-set", "patch-file", "commit"]
    name: str
    version: int
    digest: str
    changes: Literal["edits", "diffs"]
    title: str
    description: str = ""
    advisories: tuple[str, ...] = ()


class RecordedAdapter(Open, frozen=True, kw_only=True):
    name: str
    digest: str = ""
    lineage: tuple[str, ...] = ()
    conventions: dict[str, str] = {}


class RecordedFork(Open, frozen=True, kw_only=True):
    """`commit` is where the fork stood when the command began. A plain folder has neither field."""

    repository: str | None = None
    commit: str | None = None


class RecordedDistribution(Open, frozen=True, kw_only=True):
    """An installed release, by its normalised name, and those of the event's `files` that belonged to it."""

    name: str
    version: str
    files: tuple[str, ...]


class Actor(Open, frozen=True, kw_only=True):
    """Who ran the command, by their own account. `key` is the signing key's public half, in OpenSSH form."""

    name: str
    run_url: str | None = None
    key: str | None = None


class TokenDifference(Open, frozen=True, kw_only=True):
    """`position` counts from 0. A side is None where its output had ended."""

    request: str
    position: int
    left: int | str | None
    right: int | str | None


class Comparison(Open, frozen=True, kw_only=True):
    """Two runs of a parity command, request by request. Log-probabilities count up to where the tokens part."""

    left: str
    right: str
    requests: int
    exact_matches: int
    missing_requests: int
    logprobs_compared: int
    logprobs_differing: int
    largest_logprob_difference: float | None
    first_difference: TokenDifference | None


class ParityRun(Open, frozen=True, kw_only=True):
    """`exit_code` is None after a time-out. `error` says why the output cannot be relied on."""

    name: str
    exit_code: int | None
    requests: int
    tokens: int
    output_sha256: str
    error: str | None = None


class Parity(Open, frozen=True, kw_only=True):
    verdict: Literal["identical", "differs", "not-established"]
    reason: str
    command: tuple[str, ...]
    tolerance: float
    runs: tuple[ParityRun, ...]
    comparisons: tuple[Comparison, ...]


class Facts(Open, frozen=True, kw_only=True):
    """One event.

    `previous` names the records that nothing named yet, so that a deleted one shows, and `supersedes` the
    applications that this event ends. `sequence` is one more than the highest before it, and orders records
    without trusting clocks. The exact diff is in `patch`, or in `patch_base64` if it is not UTF-8.
    """

    format: int
    event: Event
    sequence: int
    time: str
    tool: str
    actor: Actor
    fix: RecordedFix
    origin: RecordedOrigin
    adapter: RecordedAdapter
    fork: RecordedFork
    result: Result
    command: tuple[str, ...] = ()
    previous: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    patch: str = ""
    patch_base64: bytes = b""
    parity: Parity | None = None
    installed: tuple[RecordedDistribution, ...] = ()
