"""The entry point of `backport conform` inside the fork's interpreter."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from backport_harness.conform import attention, gdn, kv_cache, qsa, track
from backport_harness.conform.cases import shrink, validate
from backport_harness.conform.model import Case, Differs, Invalid, Operation
from backport_harness.device import device_fault
from backport_harness.errors import Absent, OutOfBounds
from backport_harness.fork import Fork
from backport_harness.report import describe_error

OPERATIONS = {each.name: each for module in (qsa, gdn, track, kv_cache, attention) for each in module.OPERATIONS}


class _Trial(NamedTuple):
    """`outcome` is agrees, differs, strays, raises, absent, invalid or error."""

    case: Case
    outcome: str
    message: str = ""


def conform(fork: Fork, names: Sequence[str], seed: int, generated: int, case: Case | None) -> dict[str, object]:
    """After a CUDA fault nothing more can run in this process, and the other operations are left `waiting`."""
    if unknown := [name for name in names if name not in OPERATIONS]:
        return {"refused": f"there is no operation `{unknown[0]}`; there are: {', '.join(OPERATIONS)}"}
    if fork.device == "cuda":
        fork.not_tested("whether a kernel reads outside its tensors, which only --device cpu checks")
    waiting, rows = list(names or OPERATIONS), []
    while waiting and not device_fault(fork.device):
        operation = OPERATIONS[waiting.pop(0)]
        try:
            given = None if case is None else _given(fork, operation, case)
        except Invalid as refusal:
            return {"refused": f"this is no case of {operation.name}: {refusal}"}
        rows.append(_judge(fork, operation, given or _survey(fork, operation, seed, generated), smaller=not given))
    return {"rows": rows, "waiting": waiting}


def _given(fork: Fork, operation: Operation, case: Case) -> list[_Trial]:
    validate(case, operation.fixed[0], operation.least)
    trial = _try(fork, operation, case)
    if trial.outcome == "invalid":
        raise Invalid(trial.message)
    # An exception counts against the fork only beside a case that works.
    return [trial, _try(fork, operation, operation.fixed[0])] if trial.outcome == "raises" else [trial]


def _survey(fork: Fork, operation: Operation, seed: int, generated: int) -> list[_Trial]:
    random = Random(f"{operation.name} {seed}")
    drawn = [operation.generate(random) for _ in range(generated)] if operation.generate else []
    trials = []
    for case in (*operation.fixed, *drawn):
        trials.append(_try(fork, operation, case))
        if device_fault(fork.device):
            break
    return trials


def _try(fork: Fork, operation: Operation, case: Case) -> _Trial:
    try:
        operation.check(fork, case)
    except Differs as difference:
        return _Trial(case, "differs", str(difference))
    except OutOfBounds as access:
        return _Trial(case, "strays", str(access))
    except Invalid as refusal:
        return _Trial(case, "invalid", str(refusal))
    except Absent as absence:
        return _Trial(case, "absent", str(absence))
    except Exception as error:
        blamed = _is_the_forks(fork, error) and not device_fault(fork.device)
        return _Trial(case, "raises" if blamed else "error", describe_error(error))
    return _Trial(case, "agrees")


def _is_the_forks(fork: Fork, error: Exception) -> bool:
    """A tensor operation that failed on one of the fork's own lines. The interpreter's errors have other types."""
    file = traceback.extract_tb(error.__traceback__)[-1].filename
    in_tree = file.startswith(fork.settings.folder) or file in fork.settings.overlay.values()
    return in_tree and type(error) in (RuntimeError, IndexError)


def _judge(fork: Fork, operation: Operation, trials: Sequence[_Trial], *, smaller: bool) -> dict[str, Any]:
    def having(*outcomes: str) -> list[_Trial]:
        return [trial for trial in trials if trial.outcome in outcomes]

    agreeing = having("agrees")
    failing = having("differs", "strays") + (having("raises") if agreeing else [])
    row = {"operation": operation.name, "cases": len(trials) - len(having("absent")), "agreeing": len(agreeing)}
    if failing:
        case, outcome, message = failing[0]

        def fails(candidate: Case) -> str | None:
            trial = _try(fork, operation, candidate)
            return trial.message if trial.outcome == outcome else None

        if smaller:
            case, message = shrink(case, message, operation.least, fails)
        return {**row, "verdict": "differs", "message": message, "case": case}
    if stuck := having("error", "raises", "invalid"):
        return {**row, "verdict": "could-not-run", "message": stuck[0].message, "case": stuck[0].case}
    return {**row, "verdict": "agrees"} if agreeing else {**row, "verdict": "absent", "message": trials[0].message}
