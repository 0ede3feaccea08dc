"""Has the user's `--test-writer` program write a test, and takes it only if it proves the fix."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from backport.decide.grade import unverified
from backport.decide.proofs import prove_by_own_test
from backport.flows.testing.brief import brief, write_trial_script
from backport.plan.model import Plan
from backport.prove.options import ProveOptions
from backport.prove.own_tests import place_for
from backport.prove.prepare import open_stage_for
from backport.prove.scratch import scratch_copy
from backport.result import OwnTest, Proof
from backport.syntax.python_ast import PARSE_ERRORS, parse_quietly
from backport.system.process import last_lines, run_command

TRIES = 3
TIME_LIMIT = 1800
_PLACEHOLDER = re.compile(r"\{(test|task)\}")
_READS_SOURCE = frozenset({"getsource", "getsourcelines", "getsourcefile", "__file__", "__code__", "__doc__"})
_SOURCE_READERS = frozenset({"ast", "dis", "linecache", "tokenize"})


def proof_by_writer(plan: Plan, command: str, options: ProveOptions) -> Proof:
    """A test that does not count leaves the fix unverified. It is the writer's failure, and never rejects the fix."""
    path = place_for(plan.fix.spec.name)
    refusals: list[str] = []
    with open_stage_for(plan.after, plan.adapter, options, unbuilt=True) as stage, scratch_copy(plan.after) as scratch:
        folder, test = stage.new_folder(), scratch / path
        test.parent.mkdir(exist_ok=True)
        script = write_trial_script(plan, stage, scratch, path, folder)
        names = {"test": str(test), "task": str(folder / "task.md")}
        judged: set[str] = set()
        for number in range(1, TRIES + 1):
            options.progress(f"{plan.fix.label}: running the test writer (try {number} of {TRIES})")
            Path(names["task"]).write_text(brief(plan, test, script, stage, refusals), encoding="utf-8")
            if failure := _run_writer(command, names, scratch):
                return unverified(f"the test writer {failure}")
            source = test.read_text(encoding="utf-8-sig", errors="replace")
            if source in judged:
                break
            judged.add(source)
            if why := next(_reads_source(source, plan), None):
                refusals.append(why)
                continue
            written = OwnTest(tests=[path], sources={path: source}, writer=command)
            proof = prove_by_own_test(written, plan.fix, plan.adapter, plan.tree, plan.files, options)
            if proof.verdict == "proven" and any(lines.ran for lines in proof.changed_lines):
                return proof
            refusals.append("it runs none of the changed lines" if proof.verdict == "proven" else _account_of(proof))
    return unverified(f"the test writer's test does not count: {refusals[-1].splitlines()[0]}")


def _run_writer(command: str, names: dict[str, str], scratch: Path) -> str | None:
    """Returns what went wrong, if the program left no test."""
    if not _PLACEHOLDER.search(command) and "BACKPORT_" not in command:
        command += " {task}"
    filled = _PLACEHOLDER.sub(lambda found: shlex.quote(names[found[1]]), command)
    variables = {f"BACKPORT_{name.upper()}": value for name, value in names.items()}
    finished = run_command(filled, cwd=scratch, timeout=TIME_LIMIT, env=variables)
    if finished.timed_out:
        return f"ran past {TIME_LIMIT} s"
    if finished.code or not Path(names["test"]).is_file():
        what = f"exited with {finished.code}" if finished.code else "wrote no test"
        return f"{what}: {last_lines(finished.output, 3)}".removesuffix(": ")
    return None


def _reads_source(source: str, plan: Plan) -> Iterator[str]:
    """The ways in which a test looks at the code's text, which would tell the two sides apart without running them."""
    try:
        nodes = list(ast.walk(parse_quietly(source)))
    except PARSE_ERRORS as error:
        yield f"it is not valid Python: {error}"
        return
    changed = tuple(path.rpartition("/")[2] for path in plan.files)
    for node in nodes:
        name = getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "module", None)
        name = node.name if isinstance(node, ast.alias) else name
        if name in _READS_SOURCE or (isinstance(node, ast.alias | ast.ImportFrom) and name in _SOURCE_READERS):
            yield f"it reads the source, through `{name}`"
        text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
        if text in _READS_SOURCE or (text.endswith(changed) and " " not in text):
            yield f"it reads the source, through `{text}`"


def _account_of(proof: Proof) -> str:
    lines = [proof.reason]
    for when, run in (("Without the fix", proof.red), ("With the fix", proof.green)):
        lines += [f"\n{when}, {case.id}: {case.outcome}. {case.message}" for case in (run.cases[:10] if run else ())]
    return "\n".join(lines)
