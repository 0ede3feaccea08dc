"""What an audit answers. `--json` prints these, so fields may be added and never removed."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from backport.formats.record import Event, RecordedOrigin
from backport.result import FaultyCopy, Method, Verdict

Signature = Literal["verified", "unchecked", "untrusted", "invalid", "unsigned"]
Presence = Literal["present", "not-affected", "removed", "unclear", "retired", "uninstalled"]
FindingKind = Literal[
    "edited-record",
    "unreadable-record",
    "missing-record",
    "invalid-signature",
    "untrusted-signature",
    "unsigned-record",
    "changed-patch-set",
    "removed-fix",
    "altered-fix",
]


class Finding(Struct, kw_only=True):
    kind: FindingKind
    message: str
    record: str | None = None
    fix: str | None = None
    hint: str | None = None


class CheckedRecord(Struct, kw_only=True):
    """A record that still has the content that it was named for. `key` is the signer's fingerprint."""

    name: str
    event: Event
    fix: str
    time: str
    by: str
    signature: Signature
    key: str | None


class CarriedFix(Struct, kw_only=True):
    """`edited` lists the fix's files that have changed since its record.

    `partial` says that some of the fix's code is among the files that were `left_out`. `retired_by` names the record
    that ended it. `is_in_code` says that the fix was found there, which for a `retired` one is not always possible.
    """

    fix: str
    status: Presence
    reason: str
    edited: list[str]
    title: str
    origin: RecordedOrigin
    method: Method | None
    proof: Verdict
    needs_review: bool
    forced: bool
    record: str
    signature: Signature
    partial: bool = False
    left_out: list[str] = []
    faulty_copies: list[FaultyCopy] = []
    reworked_by: dict[str, str] = {}
    retired_by: str | None = None
    is_in_code: bool = False


class Audit(Struct, kw_only=True):
    """`notes` say what could not be checked, and are no findings."""

    results: list[CarriedFix]
    records: list[CheckedRecord]
    findings: list[Finding]
    notes: list[str]
