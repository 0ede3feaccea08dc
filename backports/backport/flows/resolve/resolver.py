"""Hands a fix that stopped to the user's `--resolver` program, and again with the reasons if its answer is refused."""

from __future__ import annotations

import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from backport.decide.assessment import Assessment
from backport.flows.options import RESOLVER_TRIES
from backport.flows.pending import marked_files, one_side, paths_of
from backport.flows.resolve.resolution import Resolution, with_resolution
from backport.flows.resolve.task import FailedTry, Task, brief, failed_try, shortened, task_for
from backport.model.roles import is_in_test_suite
from backport.model.tree import STATE_FOLDER, Files, Overlay
from backport.model.values import replace
from backport.patch.diffs import changes_between, format_diff
from backport.plan.model import Plan
from backport.plan.ports import fork_side
from backport.prove.scratch import scratch_copy
from backport.read.trees import FolderTree
from backport.result import Problem
from backport.syntax.tokens import lexicon_of
from backport.system.git import Git
from backport.system.process import run_command

TIMEOUT = 1800
_SIDES = ("base", "fork", "upstream")
_PLACEHOLDER = re.compile(r"\{(file|base|fork|upstream|conflicts|task)\}")
_VARIABLE = re.compile(r"BACKPORT_(FILE|BASE|FORK|UPSTREAM|CONFLICTS|TASK)")


class _NoAnswer(Exception):
    """The resolver failed or gave up, which another try would not change."""

    def __init__(self, message: str, path: str | None = None) -> None:
        self.problem = Problem(kind="resolver", message=f"the resolver {message}", path=path)


def takes_whole_fix(command: str) -> bool:
    """Whether the command asks for the brief, and for nothing that belongs to one file."""
    return {name.lower() for name in (*_PLACEHOLDER.findall(command), *_VARIABLE.findall(command))} == {"task"}


class Resolver(Struct, frozen=True):
    """`test` runs the proof and the fork's checks on an answer. Without it, only the static checks judge."""

    command: str
    tries: int = RESOLVER_TRIES
    upstream: Git | None = None
    test: Callable[[Assessment], Assessment] | None = None
    progress: Callable[[str], None] | None = None

    def resolve(self, stopped: Assessment) -> Assessment:
        """The first answer that is not refused, or else the last. An answer that repeats itself ends the tries."""
        task, outcome = task_for(stopped, self.upstream), stopped
        answers: list[Files] = []
        for number in range(1, self.tries + 1):
            if self.progress:
                self.progress(f"{stopped.fix.label}: running the resolver (try {number} of {self.tries})")
            try:
                edits = self._run(stopped.plan, task)
            except _NoAnswer as failure:
                return outcome.with_obstacle(failure.problem)
            if edits in answers:
                break
            answers.append(edits)
            outcome, refusal = self._judge(stopped, edits)
            if refusal is None:
                remark = f"the resolver's answer was taken at try {number}"
                return outcome.with_remark(remark) if number > 1 and outcome.can_write else outcome
            task = replace(task, earlier_tries=[*task.earlier_tries, refusal])
        return outcome

    def _run(self, plan: Plan, task: Task) -> Files:
        """The files that the command edits in a new scratch copy of the fork, which has the markers."""
        marked = Overlay(plan.tree, marked_files(plan))
        conflicted = sorted({conflict.path for conflict in plan.conflicts if conflict.path})
        with scratch_copy(marked) as folder, tempfile.TemporaryDirectory() as inputs:
            last_words = ""
            for path in [None] if takes_whole_fix(self.command) else conflicted:
                names = _write_inputs(plan, task, path, Path(inputs))
                env = {f"BACKPORT_{name.upper()}": value for name, value in names.items()}
                finished = run_command(_filled(self.command, names), cwd=folder, timeout=TIMEOUT, env=env)
                last_words = finished.output.strip()[-500:]
                if finished.code or finished.timed_out:
                    how = f"ran past {TIMEOUT} s" if finished.timed_out else f"exited with {finished.code}"
                    raise _NoAnswer(f"{how}: {last_words}".removesuffix(": "), path)
            edits = _edits_in(FolderTree(folder), marked, plan)
        if not edits:
            raise _NoAnswer(f"changed nothing: {last_words}".removesuffix(": "), next(iter(conflicted), None))
        return edits

    def _judge(self, stopped: Assessment, edits: Files) -> tuple[Assessment, FailedTry | None]:
        """What becomes of the fix with these edits, and why they are refused if better ones could help."""
        plan = stopped.plan
        diff = shortened(format_diff(changes_between(plan.tree, edits)))
        files = {**marked_files(plan), **edits}
        answer = with_resolution(stopped, Resolution(files, fork_side(plan.tree, plan.files, plan.regions), "resolver"))
        if objections := [*answer.evidence.merge.conflicts, *_edited_tests(plan, edits)]:
            message = f"after the resolver: {objections[0].message}"
            problem = Problem(kind="resolver", message=message, path=objections[0].path)
            return stopped.with_obstacle(problem), FailedTry(diff=diff, problems=objections)
        answer = answer.with_evidence(replace(answer.evidence, resolver=self.command))
        if self.test and answer.can_write:
            answer = self.test(answer)
        return answer, failed_try(diff, answer) if _is_at_fault(answer) else None


def _is_at_fault(answer: Assessment) -> bool:
    """No answer is to blame for a missing test, or for one that cannot run without the fix either."""
    kinds = {problem.kind for problem in answer.decision.problems}
    red = answer.evidence.proof.red if answer.evidence.proof else None
    breaks_the_run = "error" in kinds and red is not None and bool(red.cases) and not red.count("error")
    return answer.decision.status == "broken" or breaks_the_run or not kinds.isdisjoint(("still-red", "check"))


def _edits_in(copy: FolderTree, marked: Overlay, plan: Plan) -> Files:
    """A tool leaves logs, caches and backups about, so a new file counts only if it is source code."""
    paths = (path for path in copy.paths() if not path.startswith(f"{STATE_FOLDER}/"))
    counted = (path for path in paths if (lexicon_of(path) and not path.startswith(".")) or marked.read(path))
    files = ((path, copy.load(path)) for path in sorted({*paths_of(plan), *counted}))
    return {path: file for path, file in files if file != marked.read(path)}


def _edited_tests(plan: Plan, edits: Files) -> Iterator[Problem]:
    """A resolver that is shown a failing test must not be able to answer by changing the test."""
    conflicted = {problem.path for problem in (*plan.found.conflicts, *plan.found.check_failures)}
    regression = plan.fix.spec.regression
    named = {test.partition("::")[0] for test in regression.tests} if regression else set()
    for path in edits:
        if path not in conflicted and (path in named or (path in plan.files and is_in_test_suite(path))):
            yield Problem(kind="resolver", message="this test of the fix's had no conflict, and was edited", path=path)


def _filled(command: str, names: dict[str, str]) -> str:
    """A command without placeholders or our variables gets the file as its last argument."""
    if not _PLACEHOLDER.search(command) and "BACKPORT_" not in command:
        command += " {file}"
    return _PLACEHOLDER.sub(lambda found: shlex.quote(names[found[1]]), command)


def _write_inputs(plan: Plan, task: Task, path: str | None, folder: Path) -> dict[str, str]:
    """Returns what each placeholder stands for. Each side keeps the file's name, from which tools tell its language."""
    names = {"task": str(folder / "task.md"), "conflicts": str(folder / "conflicts.json")}
    if path is not None:
        task = replace(task, problems=[problem for problem in task.problems if problem.path == path])
        names["file"] = f"./{path}" if path.startswith("-") else path
        file = plan.tree.read(path)
        for side in _SIDES:
            location = folder / side / path.rpartition("/")[2]
            location.parent.mkdir(exist_ok=True)
            location.write_bytes(one_side(plan.regions.get(path, (file.data if file else b"",)), side))
            names[side] = str(location)
    Path(names["task"]).write_text(brief(task), encoding="utf-8")
    Path(names["conflicts"]).write_bytes(msgspec.json.encode(task))
    return names
