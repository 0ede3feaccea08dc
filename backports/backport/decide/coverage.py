"""Says which of a fix's lines the tests ran."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from backport.model.attempt import ChangedLine, Line, Observed, ProofEvidence
from backport.result import ChangedLines


def changed_runs(evidence: ProofEvidence, is_proven: bool) -> list[ChangedLines]:
    """Each edit, split by definition, and where a passing test ran one part and not the next."""
    passed = evidence.green.having("passed")
    traced = _traced(evidence, passed) if passed else set()
    ran = {line for line in evidence.changed if _ran(line, traced)}
    if is_proven and not ran and len({line.edit for line in evidence.changed}) == 1:
        # Nothing else differs between the two sides, so this edit is what turned the test green.
        ran = set(evidence.changed)
    runs = []
    for _, group in itertools.groupby(evidence.changed, key=lambda line: (line.edit, line.definition, line in ran)):
        first, *rest = group
        last = rest[-1] if rest else first
        runs.append(
            ChangedLines(
                path=first.path, first=first.line, last=last.line, ran=first in ran, definition=first.definition
            )
        )
    return runs


def describe_not_run(runs: Iterable[ChangedLines], unloaded: Iterable[str]) -> list[str]:
    """One note for each file."""
    notes = {path: f"{path}: it is changed, and the regression does not load it" for path in unloaded}
    for path, group in itertools.groupby((run for run in runs if not run.ran), key=lambda run: run.path):
        places = [f"{run.first}" if run.first == run.last else f"{run.first}-{run.last}" for run in group]
        lines = "line" if len(places) == 1 and "-" not in places[0] else "lines"
        notes.setdefault(path, f"{path}: no passing test was seen to run the changed {lines} {', '.join(places)}")
    return list(notes.values())


def may_have_run_the_change(evidence: ProofEvidence, case: Observed) -> bool:
    """False for a passing test that surely ran none of the changed code, such as one that only reads its source.

    Importing a file runs its import statements, so those count only in a fix that changes nothing else.
    """
    telling = [line for line in evidence.changed if line.kind != "import"] or evidence.changed
    kinds = {line.kind for line in telling}
    can_compile = evidence.built or evidence.declared or evidence.green.device == "cuda"
    is_unseen = case.started_processes or kinds & {"deletion", "jit", "data"} or ("native" in kinds and can_compile)
    traced = _traced(evidence, [case])
    return bool(is_unseen or not telling or any(_ran(line, traced) for line in telling))


def _traced(evidence: ProofEvidence, cases: Iterable[Observed]) -> set[Line]:
    return evidence.green.lines_on_import.union(*(case.lines for case in cases))


def _ran(line: ChangedLine, traced: set[Line]) -> bool:
    return any((line.path, number) in traced for number in line.shown_by)
