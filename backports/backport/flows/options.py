"""How the user wants fixes applied."""

from __future__ import annotations

from msgspec import Struct

RESOLVER_TRIES = 3


class ApplyOptions(Struct, frozen=True, kw_only=True):
    """`prerequisites` is the most upstream commits that may be carried first. `command` goes into the record."""

    dry_run: bool = False
    commit: bool = True
    verify: bool = True
    require_proof: bool = False
    strict: bool = False
    prerequisites: int = 0
    follow_ups: bool = False
    keep_going: bool = False
    with_test: bool = False
    tests: tuple[str, ...] = ()
    test_writer: str | None = None
    also_copies: bool = False
    markers: bool = False
    resolver: str | None = None
    resolver_tries: int = RESOLVER_TRIES
    allow_reverted: bool = False
    separate_record: bool = False
    signoff: bool = False
    key: str | None = None
    command: tuple[str, ...] = ()
