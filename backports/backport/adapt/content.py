"""Runs the rules that concern one file, whether its change has images or only hunks."""

from __future__ import annotations

from collections.abc import Sequence

from backport.adapt.code import Code
from backport.adapt.rules import Rewriter
from backport.adapt.surroundings import set_into_fork
from backport.adapt.versions import FileVersions, apply_rule
from backport.model.change import FileChange
from backport.model.outcome import Conflict
from backport.model.values import replace
from backport.patch.diffs import hunks_between


def rewrite_content(
    file: FileChange, fork: bytes, rules: Sequence[Rewriter]
) -> tuple[FileChange | Conflict, list[str]]:
    """The file's change for the fork, and the names of the rules that made a difference."""
    if file.old is not None and file.new is not None:
        result, names = _run(FileVersions(file.path, file.old, file.new, fork), rules)
        return result if isinstance(result, Conflict) else replace(file, old=result.old, new=result.new), names

    versions, unplaced = set_into_fork(file.path, file.hunks, fork, rules)
    result, names = _run(versions, rules)
    if isinstance(result, Conflict):
        return result, names
    if _has_parse_errors(file.path, versions.new) and not _has_parse_errors(file.path, fork):
        # In text that does not parse, a rule may have missed something. It is safe only if none was needed.
        added = b"".join(line for hunk in file.hunks for tag, line in hunk.lines if tag == "+")
        untouched = b"".join(set(added.splitlines(keepends=True)) & set(result.new.splitlines(keepends=True)))
        if any(rule.changes_meaning and rule.concerns(untouched) for rule in rules):
            message = "the hunk does not parse in its place, so the adapter's rules cannot be applied to it"
            return Conflict(file.path, message, upstream=added), names
    if not names:
        return file, names
    return replace(file, hunks=(*hunks_between(file.path, result.old, result.new), *unplaced)), names


def _run(versions: FileVersions, rules: Sequence[Rewriter]) -> tuple[FileVersions | Conflict, list[str]]:
    names: list[str] = []
    for rule in rules:
        result = apply_rule(versions, rule)
        if isinstance(result, Conflict):
            return result, names
        if _lines_near_change(result) != _lines_near_change(versions) and rule.name not in names:
            names.append(rule.name)
        versions = result
    return versions, names


def _lines_near_change(versions: FileVersions) -> list[tuple[tuple[str, bytes], ...]]:
    """The change's hunks with their context. A rule that leaves these as they are has not adapted the change."""
    return [hunk.lines for hunk in hunks_between("", versions.old, versions.new)]


def _has_parse_errors(path: str, data: bytes) -> bool:
    root = Code(path, data).root
    return root is not None and root.has_error
