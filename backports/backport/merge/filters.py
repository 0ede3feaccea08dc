"""A loop that the fix makes skip some items, while a line of the fork's own takes all of them."""

from __future__ import annotations

import re

from backport.merge.hunk_outcomes import WouldMisread
from backport.merge.sides import FileVersions
from backport.syntax.sequences import Edit

_LOOP = re.compile(rb"\s*(?:async\s+)?for\b(?:.*?\bin\b|\s*\([^;]*?[^:]:(?!:))(?P<items>.*)", re.S)
_VARIABLE = re.compile(rb"(?<![\w.])[A-Za-z_][\w.]*(?![\w.(])|(?<![\w.])[A-Za-z_][\w.]*(?=\.\w+\()")
_CONDITION = re.compile(rb"\s*if\b")


def require_no_unfiltered_use(sides: FileVersions, span: Edit) -> None:
    """Raises `WouldMisread` if the fork's own code right after such a loop uses what the loop runs over."""
    base, fork = sides.base, sides.fork
    loop = base.block_at(span.start)
    heading = _LOOP.match(base.shape[base.span(loop)]) if loop >= 0 else None
    if heading is None or not _adds_filter(sides, span, loop):
        return
    end = base.statements[loop].closer
    if sides.partner(end) is None:
        return
    items = set(_VARIABLE.findall(heading["items"])) - base.lexicon.keywords - {b"self"}
    for own in sides.room(end + 1, end + 1):
        if used := items.intersection(_VARIABLE.findall(fork.shape[fork.span(own)])):
            name = min(used).decode(errors="replace")
            raise WouldMisread(f"upstream makes a loop skip some of {name}, and the fork's next lines use all of them")


def _adds_filter(sides: FileVersions, span: Edit, loop: int) -> bool:
    """Whether a new `if` directly in the loop has a `continue`, or takes in the rest of the loop's old body."""
    upstream, new_loop = sides.upstream, sides.kept.get(loop)
    for new in range(span.new_start, span.new_end):
        statement, shape = upstream.statements[new], upstream.shape[upstream.span(new)]
        if new_loop is None or new in sides.origins or statement.parent != new_loop or not _CONDITION.match(shape):
            continue
        body = range(new, max(statement.closer, new + 1))
        is_last = statement.closer + 1 == upstream.statements[new_loop].closer
        if any(re.search(rb"\bcontinue\b", upstream.shape[upstream.span(one)]) for one in body):
            return True
        if is_last and any(one in sides.origins for one in body):
            return True
    return False
