"""Runs the Python checks over the changed files and those that depend on them."""

from __future__ import annotations

from collections.abc import Sequence

from backport.check.context import Context, Touched
from backport.check.python.cache import module_of
from backport.check.python.dependents import Loss, broken_users, losses
from backport.check.python.judge import Judge
from backport.check.python.names import check_names
from backport.check.python.uses import BadUse
from backport.result import Problem


def check_python(files: Sequence[Touched], context: Context) -> list[Problem]:
    judge = Judge(context)
    problems: list[Problem] = []
    lost: list[Loss] = []
    for file in files:
        judge.release()
        lost += losses(file, judge)
        if file.new is None:
            continue
        old = None if file.old is None else module_of(file.old_path, file.old)
        new = module_of(file.path, file.new)
        problems += check_names(file, old, new) if not file.path.endswith(".pyi") or not new.source.tree else []
        if new.source.tree and not (old and old.source.error):
            problems += map(_problem, judge.new_findings(new, file.old_path, file.new_lines))
    if any(problem.kind == "syntax-error" for problem in problems):
        return problems
    known = {(problem.path, problem.symbol) for problem in problems}
    for finding in broken_users(lost, judge):
        if (finding.scope.module.path, finding.symbol) not in known:
            problems.append(_problem(finding, "still-used", "this code relies on what the change takes away: "))
    return problems


def _problem(finding: BadUse, kind: str | None = None, prefix: str = "") -> Problem:
    return Problem(
        kind=kind or finding.kind,
        message=prefix + finding.message,
        path=finding.scope.module.path,
        line=finding.line,
        definition=finding.scope.name or None,
        symbol=finding.symbol,
    )
