"""Code that the fix edits and that the fork never had, because upstream wrote it later."""

from __future__ import annotations

import re

from msgspec import Struct

from backport.history.edits import edits_of, squeeze
from backport.history.unaffected import widens_a_condition
from backport.history.words import ASSIGNED, assigned_in, names_in
from backport.merge.duplicates import code_statements
from backport.merge.imports import rewrite_import
from backport.merge.presence import freed_statements
from backport.merge.sides import FileVersions
from backport.merge.steps import StatementChange
from backport.model.change import Change, FileChange
from backport.plan.model import Plan
from backport.syntax.imports import ImportedName, file_imports
from backport.syntax.sequences import diff
from backport.syntax.source import Source
from backport.syntax.splices import Splice, spliced
from backport.syntax.tokens import OPENERS, WORD


class Lacking(Struct, frozen=True):
    """Statements of upstream's file at `path` that the fork lacks, and those among them that the fix is about."""

    path: str
    base: Source
    whole: range
    faulty: tuple[int, ...]

    @property
    def title(self) -> str:
        """The definition's name, or else the first line of the code."""
        scope = self.base.starting.get(self.whole.start)
        line = self.base.text(self.whole.start).strip().partition(b"\n")[0]
        return scope.name if scope else line.decode(errors="replace")[:80]


def lacking_code(path: str, sides: FileVersions, step: StatementChange) -> Lacking | None:
    """The outermost statement around a step of which the fork has no part. None if the step is not within one."""
    base, span = sides.base, step.span
    is_whole_statement = step.edits or span.new_start == span.new_end
    whole = range(span.start, span.end) if is_whole_statement and lacks_all(sides, span.start, span.end) else range(0)
    outer = span.start if step.edits and base.statements[span.start].closer >= 0 else base.block_at(span.start)
    while outer >= 0 and lacks_all(sides, outer, end := _end_of_block(base, outer)):
        scope = base.scope_of(outer, outer + 1)
        whole = range(scope.start if scope and scope.head == outer else outer, end) if end >= span.end else whole
        outer = base.block_at(outer)
    if not whole or (step.edits and whole.stop < base.statements[span.start].closer):
        return None
    changed = code_statements(base, range(span.start, span.end))
    neighbours = code_statements(base, range(max(span.start - 1, whole.start), min(span.end + 1, whole.stop)))
    return Lacking(path, base, whole, tuple(changed or neighbours or [whole.start]))


def _end_of_block(source: Source, opener: int) -> int:
    """The statement after a block. A line such as `} else {` belongs to the next block."""
    closer = source.statements[opener].closer
    return closer + source.is_closer(closer)


def lacks_all(sides: FileVersions, start: int, end: int) -> bool:
    return all(sides.partner(index) is None for index in range(start, end))


def serves_other_hunks(sides: FileVersions, step: StatementChange, lacking: Lacking) -> bool:
    """Whether a step's new lines use a variable that the fix sets elsewhere in the function, in code that stays."""
    base, upstream = sides.base, sides.upstream
    function = base.scope_of(lacking.whole.start, lacking.whole.stop)
    if function is None or not function.is_function or function.start == lacking.whole.start:
        return False
    used = names_in(b"".join(upstream.shape[upstream.span(one)] for one in range(*step.span[2:])))
    used -= names_in(b"".join(base.shape[base.span(one)] for one in range(function.start, function.end)))
    others = (
        other.span
        for passage in sides.passages
        for other in passage.steps
        if other != step and function.start < other.span.start < function.end
    )
    kept = (one for span in others if span.start not in lacking.whole for one in range(*span[2:]))
    return any(used.intersection(ASSIGNED.findall(upstream.shape[upstream.span(one)])) for one in kept)


def feeds_other_hunks(sides: FileVersions, step: StatementChange, lacking: Lacking) -> bool:
    """Whether a step sets a variable that a later hunk of the function reads, or under whose test that hunk stands."""
    upstream = sides.upstream
    function = upstream.scope_of(step.span.new_start, step.span.new_end)
    if function is None or not function.is_function:
        return False
    assigned = {name for one in range(*step.span[2:]) for name in assigned_in(upstream.shape[upstream.span(one)])}
    later = (other.span for passage in sides.passages for other in passage.steps)
    kept = (span for span in later if span.start >= lacking.whole.stop and span.new_start < function.end)
    for index in (one for span in kept for one in range(*span[2:])):
        while index >= step.span.new_end:
            if assigned.intersection(WORD.findall(upstream.shape[upstream.span(index)])):
                return True
            index = upstream.statements[index].parent
    return False


def extends_a_table(sides: FileVersions, step: StatementChange, lacking: Lacking) -> bool:
    """Whether a step only adds entries to a list, set or dictionary, in a function that the fork has.

    The new entries correct nothing that is there. The fork may need them, and the table with them.
    """
    base, upstream, span = sides.base, sides.upstream, step.span
    if not step.edits or lacking.whole.start in base.starting:
        return False
    old = [token.text for token in base.lexicon.tokens(base.text(span.start))]
    new = [token.text for token in base.lexicon.tokens(upstream.text(span.new_start))]
    edits = diff(old, new)
    return all(edit.start == edit.end for edit in edits) and any(
        b"," in new[edit.new_start : edit.new_end]
        and set(new[edit.new_start : edit.new_end]) != {b","}
        and _open_bracket(new[: edit.new_start]) in (b"[", b"{")
        for edit in edits
    )


def _open_bracket(tokens: list[bytes]) -> bytes | None:
    """The innermost one that these tokens leave open."""
    brackets = []
    for token in tokens:
        if token in OPENERS:
            brackets.append(token)
        elif brackets and token == OPENERS[brackets[-1]]:
            brackets.pop()
    return brackets[-1] if brackets else None


def frees_a_workaround(sides: FileVersions, step: StatementChange, plan: Plan) -> bool:
    """Whether a step lets code run in more cases. The fork may need that code, although it never had it.

    It does not if the fix makes the same edit in a twin that the fork has.
    """
    if not step.edits:
        return bool(freed_statements(sides, step.span))
    old, new = sides.base.text(step.span.start), sides.upstream.text(step.span.new_start)
    if not widens_a_condition(edits_of(Change((FileChange("code", "code", old, new),)))):
        return False
    written = ((plan.tree.read(path), file) for path, file in plan.files.items())
    return not any(
        before and after and squeeze(after.data).count(squeeze(new)) > squeeze(before.data).count(squeeze(new))
        for before, after in written
    )


def without_unused_imports(base: Source, upstream: Source, left_out: bytes) -> bytes:
    """Upstream's Python file without the imports that the fix adds only for the lines that are `left_out`."""
    known = {entry for entries in file_imports(base).values() for entry in entries}
    splices = []
    for index, entries in file_imports(upstream).items() if upstream.lexicon.indented else ():
        needed = [
            one for one in entries if one in known or not 0 < _uses(left_out, one) == _uses(upstream.data, one) - 1
        ]
        span = upstream.span(index)
        splices.append(Splice(span.start, span.stop, rewrite_import(upstream, index, needed)))
    return spliced(upstream.data, splices)


def _uses(text: bytes, entry: ImportedName) -> int:
    return len(re.findall(rb"\b%b\b" % re.escape(entry.binding), text))
