"""Applies one rule to both sides of a file's change, unless the change does not need it or cannot take it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from backport.adapt.code import Code, Objection, Rewrite
from backport.adapt.rules import Rewriter
from backport.model.outcome import Conflict
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff

_IMPORT_LINE = re.compile(rb"(?:from \S+ )?import |\w+,$")


@dataclass(frozen=True)
class FileVersions:
    """`authored` has the lines of `old` that came with the change, where the others were taken from the fork."""

    path: str
    old: bytes
    new: bytes
    fork: bytes
    authored: frozenset[bytes] | None = None


class _Side:
    def __init__(self, rewriter: Rewriter, path: str, data: bytes) -> None:
        self.code = Code(path, data)
        self.rewrite = rewriter.rewrite(self.code) if rewriter.concerns(data) else Rewrite()
        self.result = self.rewrite.applied_to(data)
        self.lines = _stripped(data)
        after = _stripped(self.result)
        self.respelt = [
            (self.lines[edit.start : edit.end], after[edit.new_start : edit.new_end])
            for edit in diff(self.lines, after)
        ]

    def produces(self, lines: set[bytes], *, imports: bool) -> bool:
        made = {line for before, after in self.respelt for line in after if line not in before}
        return any(imports or not _IMPORT_LINE.match(line) for line in made & lines)


def rewritten(sides: FileVersions, rewriter: Rewriter) -> FileVersions | Conflict:
    old, new = (_Side(rewriter, sides.path, data) for data in (sides.old, sides.new))
    edits = diff(old.lines, new.lines)
    removed = {line for edit in edits for line in old.lines[edit.start : edit.end]}
    added = {line for edit in edits for line in new.lines[edit.new_start : edit.new_end]}

    # A change from one spelling to the other is about the rule's own subject, and the rule would erase it.
    imports = rewriter.name == "import-map"
    if new.produces(removed - added, imports=imports):
        message = f"the change moves this code to upstream's {rewriter.name}, which the fork does not follow"
        return _conflict(sides, edits[0], message) if rewriter.is_meaning else sides
    if old.produces(added - removed, imports=imports) or _is_for_the_fork(sides, old):
        return sides

    for edit in edits:
        if reason := _objection(new, edit.new_start, edit.new_end) or _objection(old, edit.start, edit.end):
            return _conflict(sides, edit, reason)
    if edits and old.result == new.result:
        return _conflict(sides, edits[0], f"nothing is left of this change after the adapter's {rewriter.name} rule")
    return replace(sides, old=old.result, new=new.result)


def _is_for_the_fork(sides: FileVersions, old: _Side) -> bool:
    """Whether the code before the change is written the fork's way, or the fork's file upstream's way."""

    def counts(line: bytes) -> bool:
        return sides.authored is None or line in sides.authored

    respelt = [(before, after) for before, after in old.respelt if any(map(counts, before))]
    if not respelt:
        return any(counts(old.lines[line]) for line in old.rewrite.native)
    fork = set(_stripped(sides.fork))
    votes = (fork.issuperset(before) - fork.issuperset(after) for before, after in respelt if after)
    return sum(votes) > 0


def _objection(side: _Side, start: int, end: int) -> str | None:
    def is_touched(objection: Objection) -> bool:
        lines = objection.lines
        return lines.start < end and start < lines.stop

    return next((objection.message for objection in side.rewrite.objections if is_touched(objection)), None)


def _conflict(sides: FileVersions, edit: Edit, message: str) -> Conflict:
    from backport.syntax.outline import definition_at

    return Conflict(
        sides.path,
        message,
        definition=definition_at(sides.path, sides.new, edit.new_start + 1),
        base=b"".join(split_lines(sides.old)[edit.start : edit.end]),
        upstream=b"".join(split_lines(sides.new)[edit.new_start : edit.new_end]),
        base_lines=(max(min(edit.start + 1, edit.end), 1), max(edit.end, 1)) if sides.authored is None else None,
    )


def _stripped(data: bytes) -> list[bytes]:
    return [line.strip() for line in split_lines(data)]
