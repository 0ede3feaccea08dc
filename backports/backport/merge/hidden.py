"""Hides the fork's dead code from a merge, so that it neither counts as the fix nor takes a hunk.

Each such line becomes a comment that spells the line in hexadecimal, so line numbers stay and nothing is lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from backport.model.change import FileChange, Hunk
from backport.model.outcome import Conflict, TextMerge
from backport.model.values import replace
from backport.syntax.reach import dead_lines
from backport.syntax.source import Source, read_source

_MARK = b"\x01hidden_"
_HIDDEN_LINE = re.compile(rb"[ \t]*(?:#|//)" + _MARK + rb"([0-9a-f]*)")
_LINE_OF_CODE = re.compile(rb"\s*(?:(?:if|for|while|def|return|raise|assert)\b.*|[\w.\[\]]+ [-+*]?= .*|.*[;{})])\s*")


def hide_dead_code(file: FileChange, fork: Source) -> bytes:
    """Returns the fork's text with its dead code hidden. Code that is dead upstream too stays, for the fix to edit."""
    stretches = dead_lines(fork)
    if stretches:
        dead_upstream = _dead_upstream(file, fork)
        stretches = [lines for lines in stretches if fork.lines[lines.start].strip() not in dead_upstream]
    lines = fork.lines[:]
    for number in {number for stretch in (*stretches, *_quoted_code(file.hunks, fork)) for number in stretch}:
        text = lines[number].rstrip(b"\r\n")
        lines[number] = fork.lexicon.comment_starts[0] + _MARK + text.hex().encode() + lines[number][len(text) :]
    return b"".join(lines)


def restore(data: bytes) -> bytes:
    """Returns a text with its hidden lines as they were."""
    return _HIDDEN_LINE.sub(lambda found: bytes.fromhex(found[1].decode()), data) if _MARK in data else data


def restore_merge(merged: TextMerge) -> TextMerge:
    regions = (
        restore(part) if isinstance(part, bytes) else replace(part, fork=restore(part.fork)) for part in merged.regions
    )
    return replace(merged, regions=tuple(regions))


def dead_code_conflict(path: str, file: FileChange, fork: Source, merged: bytes) -> Conflict | None:
    """Returns a conflict if a merge put code where it never runs, or made the fork's dead code run again."""
    before, after = (_dead_statements(one) for one in (fork, read_source(fork.lexicon, merged)))
    if before == after:
        return None
    result = read_source(fork.lexicon, merged)
    revived = {line for line in before - after if result.data.count(line) >= fork.data.count(line)}
    if not (revived | (after - before)) - _dead_upstream(file, fork):
        return None
    return Conflict(path, "the fork has code here that never runs, and the fix would change which code that is")


def _dead_statements(source: Source) -> set[bytes]:
    """Returns the stripped lines of dead code, without comments and blank lines."""
    numbers = (number for lines in dead_lines(source) for number in lines)
    return {source.lines[number].strip() for number in numbers if not source.is_trivia(number)}


def _dead_upstream(file: FileChange, fork: Source) -> set[bytes]:
    texts = [
        file.old or b"",
        file.new or b"",
        *(b"".join(side) for hunk in file.hunks for side in (hunk.old, hunk.new)),
    ]
    return {line for text in texts for line in _dead_statements(read_source(fork.lexicon, text))}


def _quoted_code(hunks: Sequence[Hunk], fork: Source) -> Iterator[range]:
    """Yields the insides of strings and comments that hold a copy of the code that the hunks change.

    A hunk does not say whether its lines are code. They are taken for code if the fork has most of them as code too,
    or if they read as code and nothing uses the string.
    """
    for hunk in hunks:
        # A deletion shows only in its context.
        changed = _stripped(line for tag, line in hunk.lines if tag != " ")
        changed |= set() if any(tag == "+" for tag, _ in hunk.lines) else _stripped(hunk.new)
        everything = _stripped(line for _, line in hunk.lines)
        neighbours = {pair for side in (hunk.old, hunk.new) for pair in pairwise(map(bytes.strip, side))}
        for inside in (lines[:-1] for lines in fork.quoted_lines):
            if not changed & _stripped(fork.lines[inside.start : inside.stop]):
                continue
            edges = (tuple(map(bytes.strip, fork.lines[at - 1 : at + 1])) for at in (inside.start, inside.stop))
            if neighbours.intersection(edges):
                continue  # The hunk shows the opening or closing mark, so upstream has the string too.
            is_unused = fork.is_trivia(inside.start) or fork.is_docstring(fork.at_line(inside.start))
            is_code_too = 2 * len(everything & _stripped(fork.shape.splitlines())) >= len(everything)
            if is_code_too or (
                is_unused and 4 * sum(1 for line in changed if _LINE_OF_CODE.fullmatch(line)) > 3 * len(changed)
            ):
                yield inside


def _stripped(lines: Iterable[bytes]) -> set[bytes]:
    return {line.strip() for line in lines} - {b""}
