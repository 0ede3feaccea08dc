"""Runs the Python checks over the changed files and those that depend on them."""

from __future__ import annotations

from collections.abc import Sequence

from backport.check.context import Context, Touched
from backport.check.python.cache import module_of
from backport.check.python.dependents import ChangedName, broken_users, removed_or_altered
from backport.check.python.names import check_names
from backport.check.python.use_filter import UseFilter
from backport.check.python.uses import BadUse
from backport.check.python.versions import too_new_syntax
from backport.result import Problem


def check_python(files: Sequence[Touched], context: Context) -> list[Problem]:
    use_filter = UseFilter(context)
    problems: list[Problem] = []
    changed_names: list[ChangedName] = []
    for file in files:
        use_filter.release()
        changed_names += removed_or_altered(file, use_filter)
        if file.new is None:
            continue
        old = None if file.old is None else module_of(file.old_path, file.old)
        new = module_of(file.path, file.new)
        problems += check_names(file, old, new) if not file.path.endswith(".pyi") or not new.source.tree else []
        if new.source.tree and not (old and old.source.error):
            problems += map(_problem, use_filter.new_bad_uses(new, file.old_path, file.new_lines))
            problems += too_new_syntax(file, context) if not file.path.endswith(".pyi") else []
    if any(problem.kind == "syntax-error" for problem in problems):
        return problems
    known = {(problem.path, problem.symbol) for problem in problems}
    for use in broken_users(changed_names, use_filter):
        if (use.scope.module.path, use.symbol) not in known:
            problems.append(_problem(use, "still-used", "this code relies on what the change takes away: "))
    return problems


def _problem(use: BadUse, kind: str | None = None, prefix: str = "") -> Problem:
    return Problem(
        kind=kind or use.kind,
        message=prefix + use.message,
        path=use.scope.module.path,
        line=use.line,
        definition=use.scope.name or None,
        symbol=use.symbol,
    )
