"""Applies one rule to a file before and after a change, unless the change does not need it or cannot take it."""

from __future__ import annotations

import re

from msgspec import Struct

from backport.adapt.code import Code, Objection, Rewrite
from backport.adapt.rules import Rewriter
from backport.model.outcome import Conflict
from backport.model.values import replace
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff

_IMPORT_LINE = re.compile(rb"(?:from \S+ )?import |\w+,$")


class FileVersions(Struct, frozen=True):
    """One file before and after upstream's change, and as the fork has it.

    For a patch file, most of `old` was taken from the fork, and `authored` has the lines that came with the patch.
    """

    path: str
    old: bytes
    new: bytes
    fork: bytes
    authored: frozenset[bytes] | None = None


class _RewrittenText:
    """One version of the file, and what a rule makes of it."""

    def __init__(self, rewriter: Rewriter, path: str, data: bytes) -> None:
        self.code = Code(path, data)
        self.rewrite = rewriter.rewrite(self.code) if rewriter.concerns(data) else Rewrite()
        self.result = self.rewrite.applied_to(data)
        self.lines = _stripped(data)
        after = _stripped(self.result)
        self.changed_lines = [
            (self.lines[edit.start : edit.end], after[edit.new_start : edit.new_end])
            for edit in diff(self.lines, after)
        ]

    def produces(self, lines: set[bytes], *, imports: bool) -> bool:
        """Whether the rule writes one of these lines. Import lines count only with `imports`."""
        made = {line for before, after in self.changed_lines for line in after if line not in before}
        return any(imports or not _IMPORT_LINE.match(line) for line in made & lines)


def apply_rule(versions: FileVersions, rewriter: Rewriter) -> FileVersions | Conflict:
    """Both versions in the fork's terms, or a conflict where the rule cannot carry the change."""
    old, new = (_RewrittenText(rewriter, versions.path, data) for data in (versions.old, versions.new))
    edits = diff(old.lines, new.lines)
    removed = {line for edit in edits for line in old.lines[edit.start : edit.end]}
    added = {line for edit in edits for line in new.lines[edit.new_start : edit.new_end]}

    # A change from one spelling to the other is about the rule's own subject, and the rule would erase it.
    imports = rewriter.name == "import-map"
    if new.produces(removed - added, imports=imports):
        message = f"the change moves this code to upstream's {rewriter.name}, which the fork does not follow"
        return _conflict(versions, edits[0], message) if rewriter.changes_meaning else versions
    if old.produces(added - removed, imports=imports) or _needs_no_rule(versions, old):
        return versions

    for edit in edits:
        if reason := _objection(new, edit.new_start, edit.new_end) or _objection(old, edit.start, edit.end):
            return _conflict(versions, edit, reason)
    if edits and old.result == new.result:
        return _conflict(versions, edits[0], f"nothing is left of this change after the adapter's {rewriter.name} rule")
    return replace(versions, old=old.result, new=new.result)


def _needs_no_rule(versions: FileVersions, old: _RewrittenText) -> bool:
    """Whether the code before the change is written the fork's way, or the fork's file upstream's way."""

    def counts(line: bytes) -> bool:
        return versions.authored is None or line in versions.authored

    changed_lines = [(before, after) for before, after in old.changed_lines if any(map(counts, before))]
    if not changed_lines:
        return any(counts(old.lines[line]) for line in old.rewrite.already_adapted)
    fork = set(_stripped(versions.fork))
    votes = (fork.issuperset(before) - fork.issuperset(after) for before, after in changed_lines if after)
    return sum(votes) > 0


def _objection(side: _RewrittenText, start: int, end: int) -> str | None:
    def is_touched(objection: Objection) -> bool:
        lines = objection.lines
        return lines.start < end and start < lines.stop

    return next((objection.message for objection in side.rewrite.objections if is_touched(objection)), None)


def _conflict(versions: FileVersions, edit: Edit, message: str) -> Conflict:
    from backport.syntax.outline import definition_at

    return Conflict(
        versions.path,
        message,
        definition=definition_at(versions.path, versions.new, edit.new_start + 1),
        base=b"".join(split_lines(versions.old)[edit.start : edit.end]),
        upstream=b"".join(split_lines(versions.new)[edit.new_start : edit.new_end]),
        base_lines=(max(min(edit.start + 1, edit.end), 1), max(edit.end, 1)) if versions.authored is None else None,
    )


def _stripped(data: bytes) -> list[bytes]:
    return [line.strip() for line in split_lines(data)]
