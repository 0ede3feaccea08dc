"""The comments and blank lines around statements that upstream removes or inserts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backport.merge.layout import Margin
from backport.merge.sides import FileVersions
from backport.merge.steps import StatementChange
from backport.syntax.sequences import diff
from backport.syntax.source import Source
from backport.syntax.splices import Splice

_WORDS = re.compile(rb"\w+")


def replace_statements(sides: FileVersions, step: StatementChange, own: range, margin: Margin) -> Splice:
    """Put upstream's lines in place of some statements of the fork. Comments that only the fork has stay."""
    base, fork = sides.base, sides.fork
    floor, ceiling = fork.around(own.start, own.stop)
    first, last = fork.statements[own.start].first, fork.statements[own.stop - 1].last
    if step.span.start < step.span.end:
        above = base.lines[step.lines.start : base.statements[step.span.start].first]
        below = base.lines[base.statements[step.span.end - 1].last : step.lines.end]
        first -= _common_prefix_length(above[::-1], fork.lines[floor:first][::-1])
        last += _common_prefix_length(below, fork.lines[last:ceiling])
    known = {word for line in base.lines[slice(*base.around(*step.span[:2]))] for word in _WORDS.findall(line)}
    new = margin.lines(sides.upstream, step.lines.new_start, step.lines.new_end)
    known.update(word for line in new for word in _WORDS.findall(line))
    kept = [line for line in _comments(fork, first, last) if not known.issuperset(_WORDS.findall(line))]
    return Splice(first, last, b"".join([*kept, *new]))


def insert_before(sides: FileVersions, step: StatementChange, index: int, margin: Margin) -> Splice | None:
    """Put upstream's lines among the comments and blank lines before a statement of the fork.

    None if all that upstream does is to change comments, and the fork has the change or has reworded them.
    """
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    top, bottom = base.around(step.span.start, step.span.end)
    floor, ceiling = fork.around(index, index)
    own = _stripped(fork.lines[floor:ceiling])
    head, old, tail = (
        _stripped(base.lines[a:b]) for a, b in ((top, step.lines.start), step.lines[:2], (step.lines.end, bottom))
    )
    new = margin.lines(upstream, step.lines.new_start, step.lines.new_end)
    if step.span.new_start == step.span.new_end:
        done = [*head, *_stripped(new), *tail]
        if _words(own) == _words(done) and (own == done or own != [*head, *old, *tail]):
            return None
        if not any(old) and any(_stripped(new)) and _words(_stripped(new)) in _words(own):
            return None
    if own == [*head, *old, *tail]:
        return Splice(floor + len(head), ceiling - len(tail), b"".join(new))
    if any(own) and _words(own) == _words([*head, *old, *tail]) and any(old):
        return Splice(floor, ceiling, b"".join(margin.lines(upstream, *upstream.around(*step.span[2:]))))
    if any(old) and (start := _find(old, own)) is not None:
        return Splice(floor + start, floor + start + len(old), b"".join(new))
    if step.span.new_start == step.span.new_end and (any(old) or not any(_stripped(new))):
        return None
    position = floor + _fork_lines_before(head, tail, own)
    return Splice(position, position, b"".join(_with_blank_lines(new, head, fork, position)))


def _fork_lines_before(head: list[bytes], tail: list[bytes], own: list[bytes]) -> int:
    """How many of the fork's lines go before new ones that upstream put between `head` and `tail`."""
    if any(head):
        if not any(tail):
            return len(own)
        position = len(head)
        for edit in diff([*head, *tail], own):
            if edit.start < len(head):
                position = edit.new_end + max(len(head) - edit.end, 0)
        return position
    return next((index for index, line in enumerate(own) if line), len(own)) if head else 0


def _with_blank_lines(new: list[bytes], head: list[bytes], fork: Source, position: int) -> list[bytes]:
    """Where the fork lacks the blank lines that upstream had above, those at the end of the new lines move up."""
    if not new or not head or any(head) or not position or not fork.lines[position - 1].strip():
        return new
    following = fork.lines[position].strip() if position < len(fork.lines) else b"}"
    body = b"".join(new).rstrip() + b"\n"
    if following.startswith(b"}"):
        return [b"\n" * len(head), body]
    return [b"\n" * len(head), *new] if not new[-1].strip() else new


def _comments(source: Source, first: int, last: int) -> list[bytes]:
    """The comments in some lines, each as a line of its own."""
    text = source.data[source.offsets[first] : source.offsets[last]]
    found = []
    for comment in source.lexicon.comments(text):
        line = text[text.rfind(b"\n", 0, comment.start) + 1 : comment.end]
        found.append(line[: len(line) - len(line.lstrip())] + comment.text + b"\n")
    return found


def _stripped(lines: Sequence[bytes]) -> list[bytes]:
    return [line.strip() for line in lines]


def _words(lines: Sequence[bytes]) -> bytes:
    return b" ".join(_WORDS.findall(b" ".join(lines)))


def _common_prefix_length(one: Sequence[bytes], other: Sequence[bytes]) -> int:
    pairs = enumerate(zip(_stripped(one), _stripped(other), strict=False))
    return next((count for count, (left, right) in pairs if left != right), min(len(one), len(other)))


def _find(part: list[bytes], whole: list[bytes]) -> int | None:
    return next((start for start in range(len(whole)) if whole[start : start + len(part)] == part), None)
