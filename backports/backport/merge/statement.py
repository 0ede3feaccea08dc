"""Merges one statement that upstream edits: first its code, then its comments."""

from __future__ import annotations

import re

from backport.merge.expressions import ExpressionMerge
from backport.merge.hunk_outcomes import PRESENT, Unsettled
from backport.merge.layout import indent_of
from backport.merge.lines import merge_lines
from backport.syntax.lines import split_lines
from backport.syntax.phrases import code_key
from backport.syntax.sequences import diff
from backport.syntax.source import Source
from backport.syntax.tokens import Lexicon

_FEW_SPLICES = 3
_ROW = re.compile(rb"\s*(?:(?:&&|\|\|)\s.*|[A-Z][A-Z0-9_]*\(.*\))\s*")


def merge_statement(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes) -> tuple[bytes, str]:
    """The fork's statement with upstream's edit, and the rule that it took. All three are indented alike."""
    if base == fork:
        return upstream, "adjacent"
    old, new, own = (code_key(lexicon, text) for text in (base, upstream, fork))
    if new == own != old:
        return fork, PRESENT
    if old == new:
        text, rule = fork, "comments"
    elif old == own:
        text, rule = _edit_in_fork_layout(lexicon, base, upstream, fork), "formatting"
    else:
        try:
            merge = ExpressionMerge(lexicon, base, upstream, fork)
            text, rule = merge.text, "lists" if merge.changed_a_list else "tokens"
            if text == fork:
                return fork, PRESENT
            _require_both_edits(merge)
        except Unsettled:
            if (rows := _merge_macro_rows(lexicon, base, upstream, fork)) is None:
                raise
            return rows, "lists"
    # Whole lines bring upstream's layout and comments along, so they are better where they give the same code.
    by_lines = merge_lines(base, upstream, fork) if old != new else None
    if (
        by_lines is not None
        and code_key(lexicon, by_lines) == code_key(lexicon, text)
        and _has_same_structure(lexicon, by_lines, fork)
    ):
        return by_lines, rule
    return _with_comments(lexicon, base, upstream, fork, text), rule


def _merge_macro_rows(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes) -> bytes | None:
    """Merges a C statement that has a macro or a condition on each line, as a list. Returns None for others."""
    old, new, own = map(split_lines, (base, upstream, fork))
    theirs, ours = diff(old, new), diff(old, own)
    for edit in reversed(theirs):
        rows = old[edit.start : edit.end] + new[edit.new_start : edit.new_end]
        if lexicon.indented or not all(_ROW.fullmatch(row) and row.count(b"(") == row.count(b")") for row in rows):
            return None
        if edit.start == edit.end or any(one.start < edit.end and edit.start < one.end for one in ours):
            return None
        if any(row in own and row not in old for row in rows):
            return None
        shift = next((one.new_end - one.end for one in reversed(ours) if one.end <= edit.start), 0)
        own[edit.start + shift : edit.end + shift] = new[edit.new_start : edit.new_end]
    return b"".join(own)


def _edit_in_fork_layout(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes) -> bytes:
    """Returns the fork's layout with a small edit made in it, or upstream's text after a large edit."""
    try:
        merge = ExpressionMerge(lexicon, base, upstream, fork)
        text = merge.text
    except Unsettled:
        return upstream
    small = len(merge.splices) <= _FEW_SPLICES or fork.count(b"\n") > 4 * len(merge.splices)
    same = code_key(lexicon, text) == code_key(lexicon, upstream) and _has_same_structure(lexicon, text, fork)
    return text if small and same else upstream


def _require_both_edits(merge: ExpressionMerge) -> None:
    """Raises `Unsettled` unless the result has both sides' edits, so that carrying either again changes nothing.

    The fork's edit cannot be carried again where it is a wrapper that upstream's edit went into.
    """
    lexicon, text = merge.lexicon, merge.text
    if not _has_same_structure(lexicon, text, merge.fork):
        raise Unsettled
    sides = [merge.upstream] if merge.entered_a_wrapper else [merge.upstream, merge.fork]
    if any(ExpressionMerge(lexicon, merge.base, side, text, merged=True).splices for side in sides):
        raise Unsettled


def _has_same_structure(lexicon: Lexicon, text: bytes, like: bytes) -> bool:
    """Whether no line break or bracket went astray."""
    merged, model = Source(lexicon, text), Source(lexicon, like)
    balance = [sum(map(one.shape.count, b"([{")) - sum(map(one.shape.count, b")]}")) for one in (merged, model)]
    return len(merged) == len(model) and balance[0] == balance[1]


def _with_comments(lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes, text: bytes) -> bytes:
    """Add the comments that either side wrote and the merged text lacks, and drop one that upstream replaced."""
    old, new, own = ([comment.text for comment in lexicon.comments(side)] for side in (base, upstream, fork))
    for found in reversed(lexicon.comments(text)):
        if found.text in old and found.text not in new:
            before, after = text[: found.start].rstrip(b" \t"), text[found.end :]
            text = before + after[1:] if before.endswith(b"\n") and after.startswith(b"\n") else before + after
    kept = [comment.text for comment in lexicon.comments(text)]
    above = b""
    for comment in dict.fromkeys([*own, *new]):
        if comment in kept or comment in old:
            continue
        last_line = text[text.rfind(b"\n", 0, -1) + 1 :]
        trails = any(side.rstrip().endswith(comment) for side in (upstream, fork))
        if trails and not lexicon.comments(last_line):
            text = text.rstrip() + (b"  " if lexicon.indented else b" ") + comment + b"\n"
        elif placed := _above_its_line(lexicon, comment, fork if comment in own else upstream, text):
            text = placed
        else:
            above += indent_of(text) + comment + b"\n"
    return above + text


def _above_its_line(lexicon: Lexicon, comment: bytes, side: bytes, text: bytes) -> bytes | None:
    """Puts a comment above the line of code that follows it in `side`. None unless `text` has that line just once."""
    written, code = ([line.strip() for line in split_lines(one)] for one in (side, lexicon.masks(side)[0]))
    below = range(written.index(comment), len(written)) if comment in written else ()
    following = next((written[number] for number in below if code[number]), None)
    lines = split_lines(text)
    places = [number for number, line in enumerate(lines) if line.strip() == following]
    if len(places) != 1:
        return None
    lines.insert(places[0], indent_of(lines[places[0]]) + comment + b"\n")
    placed = b"".join(lines)
    return placed if code_key(lexicon, placed) == code_key(lexicon, text) else None
