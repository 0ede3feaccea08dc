"""Carries one passage, a run of statements that upstream changes, into the fork."""

from __future__ import annotations

import re

from backport.merge import duplicates, trivia
from backport.merge.filters import require_no_unfiltered_use
from backport.merge.hunk_outcomes import PRESENT, SKIPPED, HunkOutcome, Unsettled
from backport.merge.layout import Margin, indent_of, width
from backport.merge.lines import merge_lines
from backport.merge.placement import insertion_point, missing_code_reason, only_defines, unambiguous_partner
from backport.merge.sides import FileVersions
from backport.merge.statement import merge_statement
from backport.merge.steps import Passage, StatementChange
from backport.syntax.sequences import Edit, diff
from backport.syntax.splices import Splice

# From the least judgement to the most. A hunk is named after the last rule that it needs.
_RULES = (SKIPPED, PRESENT, "adjacent", "comments", "formatting", "finished", "side-by-side", "lists", "tokens")

_CONSTANT = re.compile(rb"(_*[A-Z][A-Z0-9_]+)\s*(?::[^=]+)?=(?!=)")

_SpliceAndRule = tuple[Splice | None, str]


def carry_passage(sides: FileVersions, passage: Passage) -> HunkOutcome:
    """Returns the passage's outcome: the splices that carry it, that it is present, or why it cannot be carried."""
    is_code = changes_code(sides, passage)
    try:
        if is_code and duplicates.is_in_place(sides, passage.span):
            return HunkOutcome(passage.lines, PRESENT)
        if is_code:
            require_no_unfiltered_use(sides, passage.span)
            _require_same_nesting(sides, passage)
        carried = [
            _carry_edit(sides, step) if step.edits else _carry_replacement(sides, step) for step in passage.steps
        ]
    except Unsettled as obstacle:
        return (
            HunkOutcome(passage.lines, obstacle=obstacle)
            if is_code
            else HunkOutcome(passage.lines, SKIPPED, is_code=False)
        )
    rule = max((rule for _, rule in carried), key=_RULES.index)
    splices = tuple(splice for splice, _ in carried if splice)
    pairs = list(zip(passage.steps, carried, strict=True))
    in_code = [splice for step, (splice, _) in pairs if changes_code(sides, Passage((step,)))]
    if in_code and not any(in_code) and not any(_changes_block(sides, step) for step in passage.steps):
        # Only comments are left of a hunk whose code is there.
        return HunkOutcome(passage.lines, PRESENT if any(rule == PRESENT for _, rule in carried) else SKIPPED)
    is_whole = (
        all(in_code)
        and all(rule != "finished" for _, rule in carried)
        and all(sides.partner(index) is not None for index in range(passage.span.start, passage.span.end))
    )
    passed_over = tuple(
        HunkOutcome(step.lines, its_rule)
        for step, (splice, its_rule) in pairs
        if splices and not splice and changes_code(sides, Passage((step,)))
    )
    return HunkOutcome(
        passage.lines,
        rule,
        splices,
        is_code=is_code,
        has_some=rule == "finished",
        is_whole=is_whole,
        passed_over=passed_over,
    )


def changes_code(sides: FileVersions, passage: Passage) -> bool:
    """Whether more changes than comments, docstrings and layout."""
    base, upstream, span = sides.base, sides.upstream, passage.span
    old = [index for index in range(span.start, span.end) if not base.is_docstring(index)]
    new = [index for index in range(span.new_start, span.new_end) if not upstream.is_docstring(index)]
    if [base.sketches[index] for index in old] != [upstream.sketches[index] for index in new]:
        return True
    return any(base.key(i) != upstream.key(j) for i, j in zip(old, new, strict=True))


def _changes_block(sides: FileVersions, step: StatementChange) -> bool:
    """Whether upstream moves a statement into another block."""
    if not step.edits:
        return False
    parent = sides.base.statements[step.span.start].parent
    return sides.kept.get(parent, -2 if parent >= 0 else -1) != sides.upstream.statements[step.span.new_start].parent


def _require_same_nesting(sides: FileVersions, passage: Passage) -> None:
    """Raises `Unsettled` if upstream moves statements to another block and the fork's own stand among them."""
    for step in passage.steps:
        index = step.span.start
        if not sides.base.lexicon.indented:
            if _changes_block(sides, step) and sides.partner(index) is None and not sides.base.is_closer(index):
                raise Unsettled("upstream moves code to another block, and the fork lacks part of that code")
            continue
        own = sides.partner(index) if _changes_block(sides, step) else None
        is_moved = own is not None and not _is_at_new_depth(sides, index, step.span.new_start, own)
        if is_moved and (sides.room(index, index) or sides.room(index + 1, index + 1)):
            raise Unsettled("upstream moves code to another block, and the fork has added to that code")


def _carry_edit(sides: FileVersions, step: StatementChange) -> _SpliceAndRule:
    """Carries upstream's edit of one statement that stays."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    index, new = step.span.start, step.span.new_start
    shifts = base.indent(index) != upstream.indent(new)
    if sides.partner(index) is None:
        if base.is_docstring(index) or (
            base.key(index) == upstream.key(new) and (not shifts or not sides.room(index, index + 1))
        ):
            return None, SKIPPED
        if duplicates.is_in_place(sides, step.span):
            return None, PRESENT
    own = unambiguous_partner(sides, index)
    statement, text = fork.statements[own], fork.text(own)
    margin = sides.margin(index, own)
    if shifts and not _is_at_new_depth(sides, index, new, own):
        target = margin.convert(upstream.indent(new))
    else:
        target = fork.indent(own)
    units = margin.their_unit, margin.our_unit
    old_text = Margin(base.indent(index), target, *units).statement(base, index)
    new_text = Margin(upstream.indent(new), target, *units).statement(upstream, new)
    own_text = Margin(fork.indent(own), target).statement(fork, own) if target != fork.indent(own) else text
    if base.is_docstring(index) and fork.is_docstring(own):
        merged, rule = merge_lines(old_text, new_text, own_text) or own_text, "comments"
    else:
        merged, rule = merge_statement(base.lexicon, old_text, new_text, own_text)
    if merged == text:
        return None, PRESENT if rule == PRESENT or new_text == text else SKIPPED
    return Splice(statement.first, statement.last, merged), "adjacent" if rule == PRESENT or (
        shifts and rule == "comments"
    ) else rule


def _is_at_new_depth(sides: FileVersions, index: int, new: int, own: int) -> bool:
    """Whether the fork has a statement at upstream's new depth already, measured from a block that all three have."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    outer = base.statements[index].parent
    while outer >= 0 and (outer not in sides.kept or base.indent(outer) != upstream.indent(sides.kept[outer])):
        outer = base.statements[outer].parent
    partner = sides.partner(outer)
    if partner is None:
        return False
    margin = sides.margin(outer, partner) if outer >= 0 else Margin(b"", b"", base.indent_unit, fork.indent_unit)
    before, after = (width(margin.convert(indent)) for indent in (base.indent(index), upstream.indent(new)))
    return width(fork.indent(own)) == after != before


def _carry_replacement(sides: FileVersions, step: StatementChange) -> _SpliceAndRule:
    """Carries statements that upstream inserts, removes or replaces as a whole."""
    base, upstream, span = sides.base, sides.upstream, step.span
    old, new = range(span.start, span.end), range(span.new_start, span.new_end)
    lines = upstream.lines[step.lines.new_start : step.lines.new_end]
    indent = upstream.indent(new.start) if new else next((indent_of(line) for line in lines if line.strip()), b"")
    margin = sides.margin_near(span.start, indent)
    if not old and not new:
        return _carry_comment(sides, step, margin)
    if duplicates.is_in_place(sides, span):
        return None, PRESENT
    if own := _partly_inserted(sides, step):
        return trivia.replace_statements(sides, step, own, margin), "finished"
    own = _statements_to_remove(sides, old)
    if new and duplicates.is_elsewhere_in_block(sides, span):
        if own:
            raise Unsettled("the fork has both the old lines and the new", duplicates.DUPLICATE)
        return None, PRESENT
    if own:
        same = all(base.text(index) == sides.fork.text(partner) for index, partner in zip(old, own, strict=False))
        return trivia.replace_statements(sides, step, own, margin), "adjacent" if same else "formatting"
    if not new:
        return None, PRESENT
    if duplicates.code_statements(base, old):
        raise missing_code_reason(sides, duplicates.code_statements(base, old)[0])
    splice = trivia.insert_before(sides, step, insertion_point(sides, span), margin)
    return splice, "side-by-side" if _both_added(sides, span) else "adjacent"


def _both_added(sides: FileVersions, span: Edit) -> bool:
    """Whether the fork has statements of its own between the same two neighbours, other than whole definitions."""
    room = sides.room(span.start, span.end)
    has_neighbours = None not in (sides.partner(span.start - 1), sides.partner(span.end))
    return has_neighbours and not only_defines(sides.fork, room)


def _carry_comment(sides: FileVersions, step: StatementChange, margin: Margin) -> _SpliceAndRule:
    """Carries a change of comments. They go with the statement below, or else stay after the one above."""
    after, before = sides.partner(step.span.end), sides.partner(step.span.start - 1)
    if after is None and (before is None or sides.base.lines[step.lines.end - 1].strip()):
        return None, SKIPPED
    splice = trivia.insert_before(sides, step, (before or 0) + 1 if after is None else after, margin)
    return (splice, "adjacent") if splice else (None, SKIPPED)


def _partly_inserted(sides: FileVersions, step: StatementChange) -> range:
    """The fork's statements at this place, if they are some of upstream's new ones, with or without the old."""
    upstream, fork, span = sides.upstream, sides.fork, step.span
    room = sides.room(span.start, span.end)
    if not room or None in (sides.partner(span.start - 1), sides.partner(span.end)):
        return range(0)
    if span.start < span.end or len(room) >= span.new_end - span.new_start:
        return range(0)
    wanted = [upstream.sketches[index] for index in range(span.new_start, span.new_end)]
    if any(edit.new_start < edit.new_end for edit in diff(wanted, fork.sketches[room.start : room.stop])):
        return range(0)
    keys = set(map(upstream.key, range(span.new_start, span.new_end)))
    return room if keys.issuperset(map(fork.key, room)) else range(0)


def _statements_to_remove(sides: FileVersions, old: range) -> range:
    """The fork's version of the statements that upstream removes. It may lack some, but have none of its own there."""
    base, fork = sides.base, sides.fork
    found = {index: unambiguous_partner(sides, index) for index in old if sides.partner(index) is not None}
    for index, own in found.items():
        if not base.is_docstring(index) and base.key(index) != fork.key(own):
            raise Unsettled("upstream removes code that the fork has changed")
    owns = list(found.values())
    span = range(owns[0], owns[-1] + 1) if owns else range(0)
    if owns != sorted(owns) or any(index not in found.values() and not fork.is_docstring(index) for index in span):
        raise Unsettled("upstream removes code that the fork has added to")
    lacking = [index for index in duplicates.code_statements(base, old) if index not in found]
    if lacking:
        if any(sides.room(index, index + 1) for index in lacking if not _is_lost_definition(sides, index)):
            raise Unsettled("the fork has other code where upstream removes some")
        if duplicates.removed_code_remains(sides, lacking):
            raise Unsettled("the fork has moved code that upstream removes")
        holder = base.scope_of(old.start, old.stop)
        if holder and holder.start < old.start and sides.counterparts.scope(holder) is None:
            raise missing_code_reason(sides, lacking[0])
    return span


def _is_lost_definition(sides: FileVersions, index: int) -> bool:
    """Whether a statement belongs to a function, a class or a constant that the fork's file does not have."""
    base = sides.base
    if scope := base.scope_of(index, index + 1):
        return sides.counterparts.scope(scope) is None
    constant = _CONSTANT.match(base.shape[base.span(index)])
    value = base.sketches[index].partition(b"=")[2]
    is_renamed = any(sides.fork.sketches[own].endswith(b"=" + value) for own in sides.room(index, index + 1))
    return constant is not None and constant[1] not in sides.fork.data and not is_renamed
