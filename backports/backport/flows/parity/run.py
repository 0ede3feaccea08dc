"""Runs the user's command three times, each on a fresh copy of the fork, and records what came of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.decide.results import result_of
from backport.errors import EnvironmentFault, InputError
from backport.flows.landing import Landing
from backport.flows.options import ApplyOptions
from backport.flows.parity.compare import RUNS, UNPATCHED, judge
from backport.flows.parity.output import Answers, digest, read_answers
from backport.flows.workspace import Workspace
from backport.formats.record import Parity, ParityRun
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.plan.carry import take_out
from backport.prove.scratch import scratch_copy
from backport.result import FileDigests, Result
from backport.system.process import run_command
from backport.write.lock import locked

_CANNOT_START = (126, 127)
_EXAMPLE = '{"request": "a", "tokens": [11, 7], "logprobs": [-0.1, -2.3]}'


class Sides(Struct, frozen=True):
    """The fork with and without a fix. `assessment` says which of the two it is today."""

    assessment: Assessment
    patched: Tree
    unpatched: Tree
    paths: Sequence[str]


def find_sides(workspace: Workspace, name: str) -> Sides:
    """A fix that the fork carries is taken out by its record. One that it lacks is put in, in memory."""
    record = workspace.carried.find(name)
    fix = workspace.carried.as_fix(record) if record else workspace.fix(name, Path())
    tree, assessment = workspace.tree, workspace.assess(fix)
    decision = assessment.decision
    if decision.can_write:
        return Sides(assessment, assessment.plan.after, tree, sorted(assessment.plan.files))
    record = record or workspace.carried.record_of(fix)
    if not decision.is_present or not record:
        why = "is present, but no record says what it changed" if decision.is_present else f"is {decision.status}"
        hint = "Parity needs the fork both with and without the fix. See `backport status`."
        raise InputError(f"{fix.label} {why}", hint=hint)
    undone = take_out(workspace.carried.changes_of(record), tree)
    if undone.conflicts or not undone.files:
        hint = "Later edits are in the way. Check out the commit that applied the fix, and run parity there."
        raise InputError(f"{fix.label} cannot be taken out of a copy of the fork", hint=hint)
    return Sides(assessment, tree, Overlay(tree, undone.files), sorted(undone.files))


def measure(
    sides: Sides,
    fork: Path,
    command: Sequence[str],
    *,
    timeout: float,
    tolerance: float,
    progress: Callable[[str], None],
) -> Parity:
    runs: list[ParityRun] = []
    answers: dict[str, Answers] = {}
    for name in RUNS:
        progress(f"running {name}")
        tree = sides.unpatched if name == UNPATCHED else sides.patched
        with scratch_copy(tree) as folder:
            words = _relocate(command, fork, tree, folder)
            # The copy comes first, so that it is imported in place of an installed engine.
            inherited = (part for part in os.environ.get("PYTHONPATH", "").split(os.pathsep) if part)
            search = [
                str(folder / sides.assessment.plan.adapter.root),
                *(str(_mirror(Path(part), fork, folder)) for part in inherited),
            ]
            environment = {"PYTHONPATH": os.pathsep.join(search)}
            done = run_command(words, cwd=folder, timeout=timeout, env=environment, split=True)
        try:
            answers[name], error = read_answers(done.output), None
        except ValueError as fault:
            answers[name], error = {}, f"printed what cannot be read ({fault})"
        tokens = sum(len(answer.tokens) for answer in answers[name].values())
        if done.timed_out:
            error = f"was ended after {timeout:g} s"
        elif done.code:
            error = f"exited with {done.code}"
        elif not tokens:
            error = error or "printed no tokens"
        if error and not tokens and not runs:
            raise _unusable(error, done.errors, is_input=done.code in (0, *_CANNOT_START) and not done.timed_out)
        runs.append(
            ParityRun(
                name=name,
                exit_code=None if done.timed_out else done.code,
                requests=len(answers[name]),
                tokens=tokens,
                output_sha256=digest(answers[name]),
                error=error,
            )
        )
    return judge(command, runs, answers, tolerance)


def keep(workspace: Workspace, sides: Sides, parity: Parity, options: ApplyOptions) -> Result:
    """Writes a `verified` record that holds the comparison."""
    files = [
        FileDigests(path=path, before=_sha256(sides.unpatched, path), after=_sha256(sides.patched, path))
        for path in sides.paths
    ]
    result = replace(result_of(sides.assessment, with_diff=False), files=files)
    with locked(workspace.target):
        landing = Landing(workspace, options)
        landing.add_verified(sides.assessment, result, parity)
        return landing.write()[0]


def _sha256(tree: Tree, path: str) -> str | None:
    file = tree.read(path)
    return file.sha256 if file else None


def _mirror(path: Path, fork: Path, copy: Path) -> Path:
    real = path.resolve()
    return copy / real.relative_to(fork) if real.is_relative_to(fork) else path.absolute()


def _relocate(command: Sequence[str], fork: Path, tree: Tree, copy: Path) -> list[str]:
    """The command runs in the copy. A word that names a file of the fork has to name the copy's, or all three runs
    would import the same code; one that names something else from the current folder has to go on doing so.
    """
    sources = set(tree.paths())
    words = []
    for word in command:
        if word and ("/" in word or "." in word) and os.path.lexists(word):
            path = Path(word).absolute()
            real = path.parent.resolve() / path.name if path.is_file() else path.resolve()
            inside = real.relative_to(fork).as_posix() if real.is_relative_to(fork) else None
            is_source = inside in sources or (inside is not None and real.is_dir() and (copy / inside).is_dir())
            word = str(copy / inside if inside and is_source else path)
        words.append(word)
    return words


def _unusable(error: str, log: str, is_input: bool) -> Exception:
    tail = "".join(f"\n  {line}" for line in log.strip().splitlines()[-15:])
    hint = f"It runs in a copy of the fork, and has to print one JSON line per request, such as {_EXAMPLE}."
    return (InputError if is_input else EnvironmentFault)(f"the command {error}{tail}", hint=hint)
