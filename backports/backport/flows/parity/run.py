"""Runs the user's command three times, each on a fresh copy of the fork, and records what came of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from backport.errors import EnvironmentFault, InputError
from backport.flows.parity.compare import RUNS, UNPATCHED, judge
from backport.flows.parity.output import Answers, digest, read_answers
from backport.flows.workspace import Workspace
from backport.formats.record import Parity, ParityRun
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.steps import Step
from backport.model.tree import File, Overlay, Tree
from backport.plan.replay import steps_of, undo
from backport.prove.scratch import scratch_copy
from backport.provenance.build import build_record
from backport.provenance.message import commit_request
from backport.provenance.signing import Signer
from backport.provenance.store import RECORDS, Record
from backport.result import FileDigests, Result, Status
from backport.system.process import run_command
from backport.write.lock import locked
from backport.write.transaction import write

_CANNOT_START = (126, 127)
_EXAMPLE = '{"request": "a", "tokens": [11, 7], "logprobs": [-0.1, -2.3]}'


@dataclass(frozen=True)
class Sides:
    """The fork with and without a fix. `status` says which of the two it is today."""

    fix: Fix
    adapter: Adapter
    status: Status
    patched: Tree
    unpatched: Tree
    paths: Sequence[str]


def find_sides(workspace: Workspace, name: str) -> Sides:
    """A fix that the fork carries is taken out by its record. One that it lacks is put in, in memory."""
    record = workspace.carried.find(name)
    fix = workspace.carried.as_fix(record) if record else workspace.fix(name, Path())
    tree, plan = workspace.tree, workspace.plan(fix)
    status = plan.result.status
    if status in ("applies", "outdated"):
        return Sides(fix, plan.adapter, status, plan.after, tree, sorted(plan.files))
    record = record or workspace.carried.record_of(fix)
    if status != "present" or not record:
        why = "is present, but no record says what it changed" if status == "present" else f"is {status}"
        hint = "Parity needs the fork both with and without the fix. See `backport status`."
        raise InputError(f"{fix.label} {why}", hint=hint)

    without = Overlay(tree, {})
    for step in steps_of(record, {one.name: one for one in workspace.records()}):
        undone = undo(step, without)
        if undone.conflicts or not undone.files:
            hint = "Later edits are in the way. Check out the commit that applied the fix, and run parity there."
            raise InputError(f"{step.fix} cannot be taken out of a copy of the fork", hint=hint)
        without = Overlay(without, undone.files)
    return Sides(fix, plan.adapter, status, tree, without, sorted(without.files))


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
            search = [str(folder / sides.adapter.root), *(str(_mirror(Path(part), fork, folder)) for part in inherited)]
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


def keep(
    workspace: Workspace, sides: Sides, parity: Parity, *, commit: bool, signer: Signer | None, command: Sequence[str]
) -> Result:
    """Writes a `verified` record that holds the comparison."""
    files = [
        FileDigests(path=path, before=_sha256(sides.unpatched, path), after=_sha256(sides.patched, path))
        for path in sides.paths
    ]
    result = Result(fix=sides.fix.label, status=sides.status, title=sides.fix.spec.title, files=files)
    target, outside = workspace.target, workspace.records_folder
    with locked(target):
        record = build_record(
            "verified",
            sides.fix,
            result,
            sides.adapter,
            target,
            previous=workspace.records(),
            signer=signer,
            command=command,
            parity=parity,
        )
        [result.commit] = write(target, [_step(record, sides.fix, outside, commit and bool(target.git))])
    result.record = record.name
    return result


def _step(record: Record, fix: Fix, outside: Path | None, commit: bool) -> Step:
    if outside:
        return Step({}, {}, outside={outside / record.name: record.data})
    request = commit_request("verified", fix, record.result, record) if commit else None
    return Step({f"{RECORDS}/{record.name}": File(record.data)}, {}, request)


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
