"""The fix-by-fork grid that the HTML page shows, from a matrix run or from one fork's records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from backport.flows.report.entries import Entry
from backport.formats.record import Parity, RecordedOrigin
from backport.model.selection import code_among
from backport.model.values import replace
from backport.provenance.store import Record
from backport.result import Result

Tone = Literal["proven", "present", "neutral", "caution", "bad"]

LEGEND: dict[Tone, tuple[str, str]] = {
    "proven": ("✔", "Proven"),
    "present": ("●", "Already there"),
    "neutral": ("○", "Not affected, reverted or retired"),
    "caution": ("▲", "Unproven or blocked"),
    "bad": ("✖", "Failed"),
}


class Cell(Struct, frozen=True):
    """`alert` is what is wrong with the cell itself: a fault, an unmet expectation or an audit's finding."""

    fork: str
    fix: str
    status: str
    result: Result | None = None
    alert: str = ""
    history: Sequence[Record] = ()
    origin: RecordedOrigin | None = None
    parity: Parity | None = None

    @property
    def tone(self) -> Tone:
        result = self.result
        if self.alert or not result or self.status in ("conflict", "broken", "rejected"):
            return "bad"
        if self.status in ("not-affected", "reverted", "retired"):
            return "neutral"
        if result.proof in ("not-red", "still-red", "error"):
            return "bad"
        if result.proof == "unverified" or result.needs_review or result.forced or code_among(result.left_out):
            return "caution"
        return "proven" if result.proof == "proven" else "present"

    @property
    def caption(self) -> str:
        """The second line of the cell."""
        result = self.result
        if not result or self.status not in ("applied", "applies", "present", "outdated", "rejected"):
            return ""
        flags = (
            "partial" if code_among(result.left_out) else None,
            "needs review" if result.needs_review else None,
            "forced" if result.forced else None,
        )
        return ", ".join(filter(None, (result.proof, *flags)))


def cells_of_fork(name: str, entries: Sequence[Entry]) -> list[Cell]:
    cells = []
    for entry in entries:
        record, audited = entry.record, entry.audited
        result = record.result
        status, alert = "reverted" if record.event == "reverted" else str(result.status), ""
        if audited and audited.status != "present":
            status, alert = (
                audited.status,
                "" if audited.status in ("not-affected", "retired") else f"Audit: {audited.reason}.",
            )
        if len(entry.steps) > 1:
            result = replace(result, diff="".join(step.result.diff for step in reversed(entry.steps)))
        parity = entry.parity.facts.parity if entry.parity else None
        cells.append(Cell(name, record.fix, status, result, alert, entry.history, record.origin, parity))
    return cells
