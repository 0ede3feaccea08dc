"""Checks that a merged result holds together. Only what the change introduces counts."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from backport.adapter import Adapter
from backport.change import Change
from backport.result import Problem
from backport.tree import Files, Tree


def check_result(before: Tree, files: Files, adapter: Adapter, changes: Sequence[Change] = ()) -> list[Problem]:
    problems = []
    for path, file in files.items():
        old = before.read(path)
        if file and path.endswith(".py") and (error := _error(file.data)) and not (old and _error(old.data)):
            problems.append(Problem(kind="syntax-error", message=error.msg, path=path, line=error.lineno))
    return problems


def _error(data: bytes) -> SyntaxError | None:
    try:
        ast.parse(data)
    except SyntaxError as error:
        return error
    return None
