"""Checks that a merged result holds together. Only what the change introduces counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backport.check.context import Context, Touched, content
from backport.model.adapter import Adapter
from backport.model.change import Change
from backport.model.tree import SYMLINK, Files, Overlay, Tree
from backport.result import Problem
from backport.syntax.languages import family_of

if TYPE_CHECKING:
    from backport.syntax.blocks.languages import BlockLanguage


def check_result(before: Tree, files: Files, adapter: Adapter, changes: Sequence[Change] = ()) -> list[Problem]:
    """The problems that writing `files` into the tree `before` would bring.

    `changes` are upstream's, with the fork's paths. They help to tell the project's names from a library's, and the
    merge's faults from what upstream has too.
    """
    context = Context(before, Overlay(before, files), adapter, changes[-1].tree if changes else None)
    touched = _touched_files(before, files, changes)
    problems = []
    if python := [file for file in touched if family_of(file.path) == "python"]:
        from backport.check.python.cache import trim
        from backport.check.python.checks import check_python

        problems += check_python(python, context)
        trim()
    if native := [file for file in touched if family_of(file.path) == "c"]:
        from backport.check.native.checks import check_native

        problems += check_native(native, context)
    for file in touched:
        if not family_of(file.path) and (language := _block_language_of(file.path)):
            from backport.check.formats import check_format

            problems += check_format(file, language)
    return problems


def _block_language_of(path: str) -> BlockLanguage | None:
    """Most fixes change only code, and need not load these languages."""
    from backport.syntax.blocks.languages import block_language_of

    return block_language_of(path)


def _touched_files(before: Tree, files: Files, changes: Sequence[Change]) -> list[Touched]:
    """The changed files in a language that has checks, each with its old text and with upstream's two."""
    first_change = {file.path: file for change in reversed(changes) for file in change.files}
    last_change = {file.path: file for change in changes for file in change.files}
    touched = []
    for path, file in sorted(files.items()):
        if not (family_of(path) or _block_language_of(path)) or (file and file.mode == SYMLINK):
            continue
        is_upstreams = path in first_change
        renamed_from = first_change[path].old_path if is_upstreams and before.read(path) is None else None
        old, new = content(before, renamed_from or path), file.data if file else None
        images = (first_change[path].old, last_change[path].new) if is_upstreams else (None, None)
        if (old != new or renamed_from) and (old is not None or new is not None):
            hunks = (hunk for change in changes for one in change.files if one.path == path for hunk in one.hunks)
            excerpts = tuple(b"".join(hunk.new) for hunk in hunks)
            touched.append(Touched(path, renamed_from or path, old, new, *images, excerpts))
    return touched
