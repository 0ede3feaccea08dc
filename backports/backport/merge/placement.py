"""Where in the fork upstream's statements belong, and whether that place is the only plausible one."""

from __future__ import annotations

from backport.merge.counterparts import likeness
from backport.merge.sequences import Edit
from backport.merge.sides import Sides
from backport.merge.splices import Unsettled

ABSENT = "missing-code"
_CLOSE_RELATIVE = 0.8
_NEARBY = 60


def absent(sides: Sides, index: int) -> Unsettled:
    """Why a statement of the base has no partner."""
    scope = sides.base.scope_of(index, index + 1)
    lost = None
    while scope and sides.counterparts.scope(scope) is None:
        lost, scope = scope, scope.outer
    if lost:
        return Unsettled(f"the fork has no {lost.name}", ABSENT)
    if sides.room(index, index + 1):
        return Unsettled("the fork has other code where upstream makes this change")
    return Unsettled("the fork lacks the code that upstream changes", ABSENT)


def sure_partner(sides: Sides, index: int) -> int:
    """The fork's version of a statement. One that occurs repeatedly needs its surroundings to single it out."""
    base, fork = sides.base, sides.fork
    own = sides.partner(index)
    if own is None:
        raise absent(sides, index)
    if base.is_closer(index):
        return own
    sketch = base.sketches[index]
    twins = [one for one in _neighbourhood(index, len(base)) if base.sketches[one] == sketch and one != index]
    twins = [one for one in twins if base.scope_of(one, one + 1) is base.scope_of(index, index + 1)]
    copies = [one for one in _neighbourhood(own, len(fork)) if fork.sketches[one] == fork.sketches[own] and one != own]
    copies = [one for one in copies if fork.scope_of(one, one + 1) is fork.scope_of(own, own + 1)]
    taken = {sides.partner(one) for one in twins}
    rivals = [(one, own) for one in twins if sides.partner(one) is None]
    rivals += [(index, one) for one in copies if one not in taken]
    if any(_support(sides, *rival) >= _support(sides, index, own) for rival in rivals):
        raise Unsettled("this change fits more than one place")
    return own


def _neighbourhood(index: int, length: int) -> range:
    return range(max(index - _NEARBY, 0), min(index + _NEARBY, length))


def _support(sides: Sides, index: int, own: int) -> int:
    """How much speaks for two statements being the same one: the block, and the neighbour on each side."""
    base, fork = sides.base, sides.fork
    pairs = [(base.statements[index].parent, fork.statements[own].parent), (index - 1, own - 1), (index + 1, own + 1)]
    return sum(
        base.sketches[i] == fork.sketches[k] or sides.partner(i) == k
        for i, k in pairs
        if 0 <= i < len(base) and 0 <= k < len(fork)
    )


def insertion_point(sides: Sides, span: Edit) -> int:
    """The statement of the fork before which upstream's new ones go."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    before, after = sides.partner(span.start - 1), sides.partner(span.end)
    room = sides.room(span.start, span.end)
    new = range(span.new_start, span.new_end)
    defines = span.new_start in upstream.starting
    if before is None and after is None and (room or not defines):
        raise absent(sides, span.start - 1)
    if room.start > room.stop or (room and before is not None and after is not None):
        raise Unsettled("upstream and the fork added different code at the same place")
    if not defines and any(likeness(upstream, j, fork, k) > _CLOSE_RELATIVE for j in new[:_NEARBY] for k in room[:_NEARBY] if len(upstream.sketches[j]) > 12):
        raise Unsettled("the fork has similar code of its own at this place")
    for neighbour in (span.start - 1, span.end):
        if 0 <= neighbour < len(base) and (before is None or after is None) and sides.partner(neighbour) is not None:
            sure_partner(sides, neighbour)
    index = room.stop if before is None else room.start
    if before is not None and after is not None:
        return index
    block = sides.partner(base.block_at(span.start))
    if block is None:
        raise absent(sides, base.block_at(span.start))
    if block != fork.block_at(index):
        raise Unsettled("the fork has this code in another block")
    return index
