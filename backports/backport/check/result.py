"""Checks that a merged result holds together. Only what the change introduces counts."""

from __future__ import annotations

from collections.abc import Sequence

from backport.check.context import Context, Touched, content
from backport.model.adapter import Adapter
from backport.model.change import Change
from backport.model.tree import SYMLINK, Files, Overlay, Tree
from backport.result import Problem
from backport.syntax.languages import PYTHON, language_of


def check_result(before: Tree, files: Files, adapter: Adapter, changes: Sequence[Change] = ()) -> list[Problem]:
    """`changes` are upstream's, with the fork's paths. They only help to tell the project's names from a library's."""
    context = Context(before, Overlay(before, files), adapter, changes[-1].tree if changes else None)
    touched = _touched(before, files, changes)
    python = [file for file in touched if language_of(file.path) is PYTHON]
    native = [file for file in touched if language_of(file.path) is not PYTHON]
    problems = []
    if python:
        from backport.check.python.checks import check_python

        problems += check_python(python, context)
    if native:
        from backport.check.native.checks import check_native

        problems += check_native(native, context)
    return problems


def _touched(before: Tree, files: Files, changes: Sequence[Change]) -> list[Touched]:
    last = {file.path: file for change in changes for file in change.files}
    first = {file.path: file for change in reversed(changes) for file in change.files}
    touched = []
    for path, file in sorted(files.items()):
        if language_of(path) is None or (file and file.mode == SYMLINK):
            continue
        source = first[path].old_path if path in first and before.read(path) is None else None
        old, new = content(before, source or path), file.data if file else None
        images = (first[path].old, last[path].new) if path in first else (None, None)
        if (old != new or source) and (old is not None or new is not None):
            touched.append(Touched(path, source or path, old, new, *images))
    return touched
