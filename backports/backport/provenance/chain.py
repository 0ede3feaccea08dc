"""What the next record needs to know of those before it, kept up as a series adds to them."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

from backport.formats.record import Event, RecordedFix
from backport.provenance.store import Record, identity_of, standing

MOST_LINKS = 16


class Chain:
    """Records are given oldest first."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.sequence = 0
        self._named: set[str] = set()
        self._unnamed: dict[str, None] = {}
        self._by_identity: dict[str, list[Record]] = defaultdict(list)
        self._by_label: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.sequence = max(self.sequence, record.facts.sequence)
        self._by_identity[record.identity].append(record)
        self._by_label[record.fix].append(record)
        if record.name not in self._named:
            self._unnamed[record.name] = None
        for name in (*record.facts.previous, *record.facts.supersedes):
            self._named.add(name)
            self._unnamed.pop(name, None)

    def unnamed(self) -> tuple[str, ...]:
        """Usually one, and one per branch after a merge. Any beyond the limit are left for the next record to name."""
        return tuple(itertools.islice(self._unnamed, MOST_LINKS))

    def applications(self, event: Event, fix: RecordedFix) -> list[Record]:
        """Those of this fix that still stand. A revert may know its fix by the label alone."""
        namesakes = reversed(self._by_label[fix.label]) if event == "reverted" else ()
        identities = (identity_of(fix), *(record.identity for record in namesakes))
        return next(filter(None, (standing(self._by_identity[identity]) for identity in identities)), [])
