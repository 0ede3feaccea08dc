"""Takes a resolution from outside: from a program, or from the user's editor."""

from __future__ import annotations

import re
import shlex
import tempfile
from pathlib import Path

import msgspec

from backport.flows.pending import marked_files, one_side, paths_of
from backport.merge.markers import has_markers
from backport.model.outcome import Merged
from backport.model.tree import File, Files, Overlay
from backport.plan import Plan
from backport.plan.verdict import settled
from backport.result import HunkResult, Problem
from backport.syntax.languages import language_of

TIMEOUT = 1800
_SIDES = ("base", "fork", "upstream")
_PLACEHOLDER = re.compile(r"\{(file|base|fork|upstream|conflicts)\}")


def resolved(plan: Plan, files: Files, by: str, force: bool) -> Plan:
    """The plan with these files as the answer to its conflicts. It is checked like any other merge."""
    files = {path: file for path, file in files.items() if file != plan.tree.read(path)}
    problems = [
        Problem(kind="markers", message="still has conflict markers", path=path)
        for path, file in files.items()
        if file and _new_markers(plan.tree.read(path), file)
    ]
    if not files:
        problems.append(Problem(kind="nothing-to-carry", message="the resolution leaves the fork as it was"))
    if problems:
        return plan.saying(status="conflict", reason="", problems=problems)
    hunks = [
        HunkResult(path=conflict.path, method="resolved", rule=by, definition=conflict.definition)
        for conflict in plan.conflicts
    ]
    return settled(plan.saying(reason=""), Merged(files=files, hunks=[*plan.result.hunks, *hunks]), force)


def _new_markers(before: File | None, after: File) -> bool:
    """A file may document markers, so only lines that it did not have count."""
    known = set(before.data.split(b"\n")) if before and has_markers(before.data) else set()
    return has_markers(b"\n".join(line for line in after.data.split(b"\n") if line not in known))


def resolve(plan: Plan, command: str, force: bool) -> Plan:
    """Runs the command once for each conflicted file, in a scratch copy of the fork that has the markers."""
    from backport.prove.scratch import scratch_copy
    from backport.read.trees import FolderTree
    from backport.system.process import run_command

    marked = Overlay(plan.tree, marked_files(plan))
    with scratch_copy(marked) as folder, tempfile.TemporaryDirectory() as inputs:
        for path in sorted({conflict.path for conflict in plan.conflicts if conflict.path}):
            names = {"file": path if not path.startswith("-") else f"./{path}", **_inputs(plan, path, Path(inputs))}
            env = {f"BACKPORT_{name.upper()}": value for name, value in names.items()}
            finished = run_command(_filled(command, names), cwd=folder, timeout=TIMEOUT, env=env)
            if finished.code or finished.timed_out:
                how = f"ran past {TIMEOUT} s" if finished.timed_out else f"exited with {finished.code}"
                return _failed(plan, f"the resolver {how}: {finished.output.strip()[-500:]}".rstrip(": "), path)
        after = FolderTree(folder)
        sources = (path for path in after.paths() if language_of(path) and not path.startswith("."))
        edited = {path: after.read(path) for path in {*paths_of(plan), *sources}}

    for conflict in plan.conflicts:
        if edited.get(conflict.path) == marked.read(conflict.path) and _only_marked(edited, marked):
            return _failed(plan, "the resolver changed nothing", conflict.path or None)
    answer = resolved(plan, edited, "resolver", force)
    if answer.result.status == "conflict":
        problem = answer.result.problems[0]
        return _failed(plan, f"after the resolver: {problem.message}", problem.path)
    return answer.saying(resolver=command)


def _only_marked(edited: Files, marked: Overlay) -> bool:
    return all(file == marked.read(path) for path, file in edited.items())


def _filled(command: str, names: dict[str, str]) -> str:
    """A command without placeholders or our variables gets the file as its last argument."""
    if not _PLACEHOLDER.search(command) and "BACKPORT_" not in command:
        command += " {file}"
    return _PLACEHOLDER.sub(lambda found: shlex.quote(names[found[1]]), command)


def _inputs(plan: Plan, path: str, folder: Path) -> dict[str, str]:
    """Each side keeps the file's name, from which tools tell its language."""
    names = {}
    file = plan.tree.read(path)
    for side in _SIDES:
        location = folder / side / path.rpartition("/")[2]
        location.parent.mkdir(exist_ok=True)
        location.write_bytes(one_side(plan.regions.get(path, (file.data if file else b"",)), side))
        names[side] = str(location)
    spec = plan.fix.spec
    message = "\n\n".join(commit.message for commit in spec.commits) or spec.description
    problems = [problem for problem in plan.result.problems if problem.path == path]
    task = {"format": 1, "fix": plan.fix.label, "title": spec.title, "message": message, "problems": problems}
    (folder / "conflicts.json").write_bytes(msgspec.json.encode(task))
    return names | {"conflicts": str(folder / "conflicts.json")}


def _failed(plan: Plan, message: str, path: str | None) -> Plan:
    return plan.saying(problems=[*plan.result.problems, Problem(kind="resolver", message=message, path=path)])
