"""One run of a regression, of whatever kind, before a verdict is drawn from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from backport.result import Case, Run

Outcome = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True)
class Observed:
    """`shows_bug` is None where the regression does not say which of its tests do."""

    id: str
    outcome: Outcome
    message: str = ""
    shows_bug: bool | None = None
    for_declared_reason: bool = False


@dataclass
class Attempt:
    """`fault` says why the run as a whole does not count. `missing` lists the packages that Python lacks for it."""

    command: list[str] = field(default_factory=list)
    cases: list[Observed] = field(default_factory=list)
    fault: str | None = None
    missing: list[str] = field(default_factory=list)
    loaded: dict[str, str] = field(default_factory=dict)
    substitutions: list[str] = field(default_factory=list)
    not_tested: list[str] = field(default_factory=list)
    sanitizer: list[str] | None = None
    device: str | None = None
    versions: dict[str, str] = field(default_factory=dict)

    def having(self, *outcomes: Outcome) -> list[Observed]:
        return [case for case in self.cases if case.outcome in outcomes]

    def as_run(self) -> Run:
        cases = [
            Case(id=case.id, outcome=case.outcome, shows_bug=bool(case.shows_bug), message=_shorten(case.message))
            for case in self.cases
        ]
        return Run(
            cases=cases,
            command=self.command,
            loaded=self.loaded,
            substitutions=self.substitutions,
            sanitizer=self.sanitizer,
        )


def _shorten(message: str, limit: int = 1000) -> str:
    return message if len(message) <= limit else f"{message[:limit]} …"
