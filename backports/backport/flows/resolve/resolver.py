"""Hands a fix's conflicts to the user's `--resolver` program."""

from __future__ import annotations

import re
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec

from backport.decide.assessment import Assessment
from backport.flows.pending import marked_files, one_side, paths_of
from backport.flows.resolve.resolution import Resolution, with_resolution
from backport.model.tree import STATE_FOLDER, Overlay
from backport.plan.ports import fork_side
from backport.result import Problem
from backport.syntax.tokens import lexicon_of

TIMEOUT = 1800
_SIDES = ("base", "fork", "upstream")
_PLACEHOLDER = re.compile(r"\{(file|base|fork|upstream|conflicts)\}")


def run_resolver(stopped: Assessment, command: str) -> Assessment:
    """Runs the command once for each conflicted file, in a scratch copy of the fork that has the markers."""
    from backport.prove.scratch import scratch_copy
    from backport.read.trees import FolderTree
    from backport.system.process import run_command

    plan = stopped.plan
    marked = Overlay(plan.tree, marked_files(plan))
    with scratch_copy(marked) as folder, tempfile.TemporaryDirectory() as inputs:
        for path in sorted({conflict.path for conflict in plan.conflicts if conflict.path}):
            names = {"file": path if not path.startswith("-") else f"./{path}", **_inputs(stopped, path, Path(inputs))}
            env = {f"BACKPORT_{name.upper()}": value for name, value in names.items()}
            finished = run_command(_filled(command, names), cwd=folder, timeout=TIMEOUT, env=env)
            if finished.code or finished.timed_out:
                how = f"ran past {TIMEOUT} s" if finished.timed_out else f"exited with {finished.code}"
                return _failed(stopped, f"the resolver {how}: {finished.output.strip()[-500:]}".rstrip(": "), path)
        after = FolderTree(folder)
        # A tool leaves logs, caches and backups about, so a new file counts only if it is source code.
        new_sources = (path for path in after.paths() if lexicon_of(path) and not path.startswith("."))
        copied = (path for path in after.paths() if plan.tree.read(path) and not path.startswith(f"{STATE_FOLDER}/"))
        edited = {path: after.read(path) for path in {*paths_of(plan), *new_sources, *copied}}

    if all(file == marked.read(path) for path, file in edited.items()):
        return _failed(stopped, "the resolver changed nothing", plan.conflicts[0].path or None)
    answer = with_resolution(stopped, Resolution(edited, fork_side(plan.tree, plan.files, plan.regions), "resolver"))
    if refused := answer.evidence.merge.conflicts:
        return _failed(stopped, f"after the resolver: {refused[0].message}", refused[0].path)
    return answer.with_evidence(replace(answer.evidence, resolver=command))


def _filled(command: str, names: dict[str, str]) -> str:
    """A command without placeholders or our variables gets the file as its last argument."""
    if not _PLACEHOLDER.search(command) and "BACKPORT_" not in command:
        command += " {file}"
    return _PLACEHOLDER.sub(lambda found: shlex.quote(names[found[1]]), command)


def _inputs(stopped: Assessment, path: str, folder: Path) -> dict[str, str]:
    """Each side keeps the file's name, from which tools tell its language."""
    names, plan = {}, stopped.plan
    file = plan.tree.read(path)
    for side in _SIDES:
        location = folder / side / path.rpartition("/")[2]
        location.parent.mkdir(exist_ok=True)
        location.write_bytes(one_side(plan.regions.get(path, (file.data if file else b"",)), side))
        names[side] = str(location)
    spec = plan.fix.spec
    message = "\n\n".join(commit.message for commit in spec.commits) or spec.description
    problems = [problem for problem in stopped.decision.problems if problem.path == path]
    task = {"format": 1, "fix": plan.fix.label, "title": spec.title, "message": message, "problems": problems}
    (folder / "conflicts.json").write_bytes(msgspec.json.encode(task))
    return names | {"conflicts": str(folder / "conflicts.json")}


def _failed(stopped: Assessment, message: str, path: str | None) -> Assessment:
    return stopped.with_obstacle(Problem(kind="resolver", message=message, path=path))
