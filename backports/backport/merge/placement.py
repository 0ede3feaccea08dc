"""Where in the fork upstream's statements belong, and whether that place is the only plausible one."""

from __future__ import annotations

import re

from backport.merge.counterparts import likeness
from backport.merge.hunk_outcomes import Unsettled
from backport.merge.independence import are_exclusive_branches, are_independent
from backport.merge.sides import FileVersions
from backport.syntax.sequences import Edit
from backport.syntax.source import Source

ABSENT = "missing-code"
_VERY_ALIKE = 0.8
_NEARBY = 60
_SIGNIFICANT_LENGTH = 12
_BOTH_ADDED = "upstream and the fork added different code at the same place"
_ELSE = re.compile(rb"\s*else\b")
_EXIT = re.compile(rb"\s*(?:return|raise|throw|break|continue|goto)\b")


def missing_code_reason(sides: FileVersions, index: int) -> Unsettled:
    """Returns the reason why the fork has no version of a statement of the base."""
    scope = sides.base.scope_of(index, index + 1)
    lost = None
    while scope and sides.counterparts.scope(scope) is None:
        lost, scope = scope, scope.outer
    if lost:
        return Unsettled(f"the fork has no {lost.name}", ABSENT)
    if sides.room(index, index + 1):
        return Unsettled("the fork has other code where upstream makes this change")
    return Unsettled("the fork lacks the code that upstream changes", ABSENT)


def unambiguous_partner(sides: FileVersions, index: int) -> int:
    """Returns the fork's version of a statement. Raises `Unsettled` if there is none, or a second that fits as well."""
    base, fork = sides.base, sides.fork
    own = sides.partner(index)
    if own is None:
        raise missing_code_reason(sides, index)
    if base.is_closer(index):
        return own
    sketch = base.sketches[index]
    twins = [one for one in _neighbourhood(index, len(base)) if base.sketches[one] == sketch and one != index]
    twins = [one for one in twins if base.scope_of(one, one + 1) is base.scope_of(index, index + 1)]
    copies = [one for one in _neighbourhood(own, len(fork)) if fork.sketches[one] == fork.sketches[own] and one != own]
    copies = [one for one in copies if fork.scope_of(one, one + 1) is fork.scope_of(own, own + 1)]
    taken = {sides.partner(one) for one in twins}
    rivals = [(one, own) for one in twins if sides.partner(one) is None and not _are_edited_alike(sides, one, index)]
    rivals += [(index, one) for one in copies if one not in taken]
    if any(_agreeing_neighbours(sides, *rival) >= _agreeing_neighbours(sides, index, own) for rival in rivals):
        raise Unsettled("this change fits more than one place")
    return own


def _are_edited_alike(sides: FileVersions, one: int, other: int) -> bool:
    """Whether the fix edits two equal statements in the same way, so that it does not matter which the fork has."""
    if one not in sides.kept or other not in sides.kept:
        return False
    return sides.upstream.key(sides.kept[one]) == sides.upstream.key(sides.kept[other]) != sides.base.key(one)


def _neighbourhood(index: int, length: int) -> range:
    return range(max(index - _NEARBY, 0), min(index + _NEARBY, length))


def _agreeing_neighbours(sides: FileVersions, index: int, own: int) -> int:
    """Counts how many of two statements' surroundings agree: the block, and the neighbour on each side."""
    base, fork = sides.base, sides.fork
    pairs = [(base.statements[index].parent, fork.statements[own].parent), (index - 1, own - 1), (index + 1, own + 1)]
    return sum(
        base.sketches[i] == fork.sketches[k] or sides.partner(i) == k
        for i, k in pairs
        if 0 <= i < len(base) and 0 <= k < len(fork)
    )


def insertion_point(sides: FileVersions, span: Edit) -> int:
    """The statement of the fork before which upstream's new ones go."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    before, after = sides.partner(span.start - 1), sides.partner(span.end)
    room = sides.room(span.start, span.end)
    new = range(span.new_start, span.new_end)
    block = sides.partner(base.block_at(span.start))
    opened = _conditionals_opened(upstream, new)
    if (opened > 0 and after is None) or (opened < 0 and before is None):
        raise missing_code_reason(sides, span.end if opened > 0 else span.start - 1)
    if block is None:
        return _place_before_sibling(sides, span)
    if room and before is not None and after is not None and are_exclusive_branches(upstream, new, fork, room):
        return room.stop
    if room and before is not None and after is not None and _stand_side_by_side(sides, new, room, block):
        return room.stop
    if only_defines(upstream, new):
        return _place_among_definitions(sides, span, block)
    if before is None and after is None:
        raise missing_code_reason(sides, span.start - 1)
    if room.start > room.stop or (room and before is not None and after is not None):
        raise Unsettled(_BOTH_ADDED)
    significant = [index for index in new[:_NEARBY] if len(upstream.sketches[index]) > _SIGNIFICANT_LENGTH]
    if any(likeness(upstream, j, fork, k) > _VERY_ALIKE for j in significant for k in room[:_NEARBY]):
        raise Unsettled("the fork has similar code of its own at this place")
    if before is None or after is None:
        _require_anchor(sides, span.end if before is None else span.start - 1, bool(room))
    index = room.stop if before is None else room.start
    if block != fork.block_at(index):
        raise Unsettled("the fork has this code in another block")
    if follows_exit(fork, index) and not follows_exit(base, span.start):
        raise Unsettled("the fork leaves the block before this place")
    if _is_else(fork, index) and not _is_else(base, span.end):
        raise Unsettled("the fork has this code in another block")
    return index


def _conditionals_opened(source: Source, indices: range) -> int:
    """How many more `#if` than `#endif` some statements have. The surplus is meant for the code beside them."""
    sketches = source.sketches[indices.start : indices.stop]
    return sum(sketch.startswith(b"#if") - sketch.startswith(b"#endif") for sketch in sketches)


def _stand_side_by_side(sides: FileVersions, new: range, room: range, block: int) -> bool:
    """Whether upstream's new statements can follow the fork's own, which are in the same place and block."""
    fork = sides.fork
    is_in_block = fork.block_at(room.start) == block == fork.block_at(room.stop) and not _is_else(fork, room.stop)
    return is_in_block and are_independent(sides.upstream, new, fork, room)


def _place_before_sibling(sides: FileVersions, span: Edit) -> int:
    """Returns the place for new statements whose block the fork lacks: before the statement that they precede."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    after = sides.partner(span.end)
    is_sibling = (
        span.end in sides.kept and upstream.block_at(span.new_start) == upstream.statements[span.new_end].parent
    )
    if (
        after is None
        or not is_sibling
        or base.statements[span.end].opener >= 0
        or base.key(span.end) != fork.key(after)
    ):
        raise missing_code_reason(sides, base.block_at(span.start))
    if len(base.sketches[span.end]) <= _SIGNIFICANT_LENGTH or fork.counts[fork.sketches[after]] > 1:
        raise missing_code_reason(sides, base.block_at(span.start))
    return after


def _require_anchor(sides: FileVersions, index: int, contested: bool) -> None:
    """Raises `Unsettled` unless a neighbour, which alone decides the place, is paired beyond doubt."""
    if 0 <= index < len(sides.base):
        own = unambiguous_partner(sides, index)
        if contested and sides.base.is_closer(index) and sides.base.sketches[index] != sides.fork.sketches[own]:
            raise Unsettled("the fork has other code where upstream makes this change")


def follows_exit(source: Source, index: int) -> bool:
    """Whether the statement above is a `return`, a `raise` or the like."""
    return index > 0 and _EXIT.match(source.code, source.span(index - 1).start, source.span(index - 1).stop) is not None


def _is_else(source: Source, index: int) -> bool:
    """Whether a statement begins with `else`. Nothing may come between that and its `if`."""
    return index < len(source) and _ELSE.match(source.shape[source.span(index)]) is not None


def only_defines(source: Source, indices: range) -> bool:
    index = indices.start
    while index < indices.stop and (scope := source.starting.get(index)):
        index = scope.end
    return index == indices.stop


def _place_among_definitions(sides: FileVersions, span: Edit, block: int) -> int:
    """Returns the place for whole definitions: beside upstream's neighbour, since their order does not matter."""
    fork = sides.fork
    before, after = sides.partner(span.start - 1), sides.partner(span.end)
    room = sides.room(span.start, span.end)
    below = [] if after is None else [after]
    above = [] if before is None else [before + 1]
    if before is None and after is None:
        places = [room.stop] if not room or only_defines(fork, room) else []
    elif before is None or after is None or not room or only_defines(fork, room):
        places = below + above if room.start <= room.stop else above + below
    else:
        places = []
    for index in places:
        scope = fork.scope_of(index, index)
        if fork.block_at(index) == block and not (scope and index <= scope.head):
            return index
    raise Unsettled(_BOTH_ADDED)
