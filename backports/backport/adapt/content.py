"""Runs the rules that concern one file, whether its change has images or only hunks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from backport.adapt.code import Code
from backport.adapt.rules import Rewriter
from backport.adapt.sides import FileVersions, rewritten
from backport.adapt.surroundings import surround
from backport.model.change import FileChange
from backport.model.outcome import Conflict
from backport.patch.diffs import hunks_between


def rewrite_content(
    file: FileChange, fork: bytes, rules: Sequence[Rewriter]
) -> tuple[FileChange | Conflict, list[str]]:
    """The file's change for the fork, and the names of the rules that made a difference."""
    if file.old is not None and file.new is not None:
        result, names = _run(FileVersions(file.path, file.old, file.new, fork), rules)
        return result if isinstance(result, Conflict) else replace(file, old=result.old, new=result.new), names

    sides, unplaced = surround(file.path, file.hunks, fork, rules)
    result, names = _run(sides, rules)
    if isinstance(result, Conflict):
        return result, names
    if _is_broken(file.path, sides.new) and not _is_broken(file.path, fork):
        # In text that does not parse, a rule may have missed something. It is safe only if none was needed.
        added = b"".join(line for hunk in file.hunks for tag, line in hunk.lines if tag == "+")
        untouched = b"".join(set(added.splitlines(keepends=True)) & set(result.new.splitlines(keepends=True)))
        if any(rule.is_meaning and rule.concerns(untouched) for rule in rules):
            message = "the hunk does not parse in its place, so the adapter's rules cannot be applied to it"
            return Conflict(file.path, message, upstream=added), names
    if not names:
        return file, names
    return replace(file, hunks=(*hunks_between(file.path, result.old, result.new), *unplaced)), names


def _run(sides: FileVersions, rules: Sequence[Rewriter]) -> tuple[FileVersions | Conflict, list[str]]:
    names: list[str] = []
    for rule in rules:
        result = rewritten(sides, rule)
        if isinstance(result, Conflict):
            return result, names
        if _near_change(result) != _near_change(sides) and rule.name not in names:
            names.append(rule.name)
        sides = result
    return sides, names


def _near_change(sides: FileVersions) -> list[tuple[tuple[str, bytes], ...]]:
    """A rule that respells only lines far from the change has not adapted it."""
    return [hunk.lines for hunk in hunks_between("", sides.old, sides.new)]


def _is_broken(path: str, data: bytes) -> bool:
    root = Code(path, data).root
    return root is not None and root.has_error
