"""Whether the fork has upstream's new statements already, in their place or in another."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable

from backport.merge.counterparts import likeness
from backport.merge.hunk_outcomes import Unsettled
from backport.merge.placement import follows_exit
from backport.merge.sides import FileVersions
from backport.syntax.kept import kept_with_the_parse
from backport.syntax.sequences import Edit, diff
from backport.syntax.source import Source
from backport.syntax.tokens import WORD

DUPLICATE = "duplicate"
_SIGNIFICANT_LENGTH = 10
_UNMISTAKABLE_LENGTH = 40
_UBIQUITOUS_NAMES = frozenset((b"self", b"cls", b"std"))
_VARIANT = 0.8
_BARE_CALL = re.compile(rb"\s*(?:await\s+|asm\s+)?((?:\w|\.|::|->|\[[^\]]*\])+)\s*(?:<[^()]*>\s*)?\(")


def code_statements(source: Source, indices: range) -> list[int]:
    """The statements that do something."""
    return [index for index in indices if not source.is_closer(index) and not source.is_docstring(index)]


def is_in_place(sides: FileVersions, span: Edit) -> bool:
    """Whether the fork has upstream's new statements between the same neighbours, and none that upstream removes."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    room = sides.room(span.start, span.end)
    new = code_statements(upstream, range(span.new_start, span.new_end))
    if not new or len(room) < len(new):
        return False
    if not _is_anchored(sides, span) and sum(len(upstream.sketches[index]) for index in new) < _UNMISTAKABLE_LENGTH:
        return False
    own = code_statements(fork, room)
    wanted = [upstream.sketches[index] for index in new]
    edits = diff(wanted, [fork.sketches[index] for index in own])
    if any(edit.start < edit.end for edit in edits):
        return False
    extra = {own[position] for edit in edits for position in range(edit.new_start, edit.new_end)}
    found = [index for index in own if index not in extra]
    removed = {base.sketches[index] for index in code_statements(base, range(span.start, span.end))}
    if any(fork.sketches[index] in removed for index in extra):
        return False
    if _opens_condition(fork, sorted(index for index in extra if index < found[-1])):
        return False
    if any(follows_exit(fork, k) and not follows_exit(upstream, j) for j, k in zip(new, found, strict=True)):
        return False
    if extra and sum(map(len, wanted)) < _SIGNIFICANT_LENGTH and len(extra) > 2:
        return False
    return all(upstream.key(j) == fork.key(k) for j, k in zip(new, found, strict=True)) and _nested_alike(
        sides, new, found
    )


def _opens_condition(source: Source, indices: Iterable[int]) -> bool:
    """Whether the preprocessor may compile what follows these statements without what precedes them, or the reverse."""
    depth = 0
    for index in () if source.lexicon.indented else indices:
        sketch = source.sketches[index]
        if not depth and sketch.startswith((b"#el", b"#endif")):
            return True
        depth += sketch.startswith(b"#if") - sketch.startswith(b"#endif")
    return depth > 0


def _is_anchored(sides: FileVersions, span: Edit) -> bool:
    """Whether the fork has a neighbour, other than the end of a block that it words differently."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    for index, new in ((span.start - 1, span.new_start - 1), (span.end, span.new_end)):
        own = sides.partner(index)
        if own is None:
            continue
        if not 0 <= index < len(base) or fork.sketches[own] in (base.sketches[index], upstream.sketches[new]):
            return True
        if not base.is_closer(index) or _is_definition_heading(base, base.statements[index].opener):
            return True
    return False


def _nested_alike(sides: FileVersions, new: list[int], found: list[int]) -> bool:
    """Whether each of the fork's statements stands in the block that upstream has it in."""
    upstream, fork = sides.upstream, sides.fork
    pairs = dict(zip(new, found, strict=True))
    for j, k in pairs.items():
        parent = upstream.statements[j].parent
        origin = sides.origins.get(parent, -1 if parent < 0 else None)
        expected = pairs.get(parent, None if origin is None else sides.partner(origin))
        if expected is not None and expected != fork.statements[k].parent:
            return False
    return True


def is_elsewhere_in_block(sides: FileVersions, span: Edit) -> bool:
    """Whether the fork has the statements that upstream inserts at another place, where they do the same.

    Raises `Unsettled` if it has something too like them for a second copy to be right.
    """
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    block = sides.partner(base.block_at(span.start))
    new = code_statements(upstream, range(span.new_start, span.new_end))
    if block is None or not new:
        return False
    level = upstream.statements[new[0]].parent
    outermost = [
        index
        for index in new
        if upstream.statements[index].parent == level and not upstream.sketches[index].startswith(b"#")
    ]
    known, own = _children(base, base.block_at(span.start)), _children(fork, block)
    significant = [
        index
        for index in outermost
        if len(upstream.sketches[index]) >= _SIGNIFICANT_LENGTH and upstream.sketches[index] not in known
    ]
    for index in outermost:
        scope = upstream.scope_of(index, index + 1)
        is_new = scope is not None and scope.head == index and scope.name not in base.named
        if scope and is_new and scope.name in fork.named and upstream.sketches[index] not in own:
            raise Unsettled(f"the fork has its own {scope.name}", DUPLICATE)
    found = {index: own[upstream.sketches[index]] for index in significant if upstream.sketches[index] in own}
    found = {
        j: k for j, k in found.items() if _is_definition_heading(upstream, j) or _share_in_common(sides, j, k) > 0.5
    }
    if not found:
        if significant and all(_is_nested_elsewhere(sides, span, index) for index in significant):
            raise Unsettled("the fork has these lines already, in another block", DUPLICATE)
        return False
    if len(found) == len(significant) and all(_same_block(sides, j, k) for j, k in found.items()):
        start = sides.room(span.start, span.end).start
        between = (range(min(start, index), max(start, index)) for index in found.values())
        rest = all(upstream.sketches[index] in own for index in outermost)
        rest = rest and not any(_opens_condition(fork, indices) for indices in between)
        rest = rest and _keeps_order(sides, found)
        if rest and all(
            _is_definition_heading(upstream, j) or _order_is_irrelevant(sides, span, k, found) for j, k in found.items()
        ):
            return True
    if any(_is_definition_heading(upstream, j) for j in found) or 2 * len(found) >= len(significant):
        raise Unsettled("the fork has these lines already, in another place or form", DUPLICATE)
    return False


def _is_nested_elsewhere(sides: FileVersions, span: Edit, new: int) -> bool:
    """Whether the fork's function has a new statement and its block as often as upstream's, and the base's has not."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    old_scope, scope = base.scope_of(span.start, span.end), upstream.scope_of(new, new + 1)
    own = sides.counterparts.scope(old_scope) if old_scope and old_scope.is_function else None
    if old_scope is None or scope is None or own is None:
        return False
    before, after, there = (
        Counter(source.sketches[one.start : one.end])
        for source, one in ((base, old_scope), (upstream, scope), (fork, own))
    )
    sketches = [upstream.sketches[index] for index in _with_its_block(upstream, new)]
    return before[sketches[0]] < after[sketches[0]] and all(there[sketch] >= after[sketch] for sketch in sketches)


@kept_with_the_parse
def _children(source: Source, block: int) -> dict[bytes, int]:
    """The statements directly in a block, by sketch."""
    end = source.statements[block].closer if block >= 0 else -1
    indices = range(block + 1, end if end >= 0 else len(source))
    return {source.sketches[index]: index for index in indices if source.statements[index].parent == block}


def _is_definition_heading(source: Source, index: int) -> bool:
    """Whether a statement is the first line of a function or class, or a decorator above it."""
    scope = source.scope_of(index, index + 1)
    return scope is not None and index <= scope.head


def _with_its_block(source: Source, index: int) -> list[int]:
    """A statement with the block that it opens."""
    return code_statements(source, range(index, max(source.statements[index].closer, index + 1)))


def _share_in_common(sides: FileVersions, new: int, own: int) -> float:
    """How much of a statement and its block the fork's has too."""
    wanted = Counter(sides.upstream.sketches[index] for index in _with_its_block(sides.upstream, new))
    return (
        wanted & Counter(sides.fork.sketches[index] for index in _with_its_block(sides.fork, own))
    ).total() / wanted.total()


def _same_block(sides: FileVersions, new: int, own: int) -> bool:
    """Whether a statement and the block that it opens are the same code upstream and in the fork."""
    upstream, fork = sides.upstream, sides.fork
    return list(map(upstream.key, _with_its_block(upstream, new))) == list(map(fork.key, _with_its_block(fork, own)))


def _keeps_order(sides: FileVersions, found: dict[int, int]) -> bool:
    """Whether the new statements follow each other as upstream has them, wherever that may matter."""
    fork = sides.fork
    own = [k for j, k in sorted(found.items()) if not _is_definition_heading(sides.upstream, j)]
    swapped = () if own == sorted(own) else (pair for pair in itertools.combinations(own, 2) if pair[0] > pair[1])
    return all(
        _are_independent(fork, _with_its_block(fork, one), _with_its_block(fork, other)) for one, other in swapped
    )


def _order_is_irrelevant(sides: FileVersions, span: Edit, own: int, found: dict[int, int]) -> bool:
    """Whether nothing between upstream's place and the fork's bears on what a statement does."""
    fork = sides.fork
    room = sides.room(span.start, span.end)
    passed = set(range(own, room.start) if own < room.start else range(room.stop, own))
    passed.difference_update(index for one in found.values() for index in _with_its_block(fork, one))
    return not passed or _are_independent(fork, _with_its_block(fork, own), passed)


def _are_independent(source: Source, one: Iterable[int], other: Iterable[int]) -> bool:
    """Whether two runs of statements can swap places: they share no name, and neither leaves the block.

    A call that is made for its effect, such as a barrier or a lock, depends on all code around it.
    """
    left, right = ([source.shape[source.span(index)] for index in indices] for indices in (one, other))
    calls = filter(None, map(_BARE_CALL.match, left + right))
    if any(call[1] not in source.lexicon.keywords for call in calls):
        return False
    names, others = ({word for text in texts for word in WORD.findall(text)} for texts in (left, right))
    leaves = {b"return", b"raise", b"continue", b"break", b"goto", b"throw"} & (names | others)
    return not leaves and not (names & others) - source.lexicon.keywords - _UBIQUITOUS_NAMES


def removed_code_reappears(sides: FileVersions, span: Edit) -> bool:
    """Whether a function has, as code of the fork's own, a statement that upstream removes or a variant of one."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    scope, fixed = base.scope_of(span.start, span.end), upstream.scope_of(span.new_start, span.new_end)
    own = sides.counterparts.scope(scope) if scope and scope.is_function else None
    if scope is None or fixed is None or own is None:
        return False
    surplus = Counter(fork.sketches[own.start : own.end]) - Counter(upstream.sketches[fixed.start : fixed.end])
    paired = {sides.partner(i) for i in range(scope.start, scope.end) if not span.start <= i < span.end}
    strays = [
        k for k in code_statements(fork, range(own.start, own.end)) if k not in paired and fork.sketches[k] in surplus
    ]
    return any(likeness(base, i, fork, k) > _VARIANT for i in code_statements(base, range(*span[:2])) for k in strays)


def removed_code_remains(sides: FileVersions, old: Iterable[int]) -> bool:
    """Whether the fork has a statement that upstream removes more often than upstream has, so perhaps moved.

    A copy in another definition that the base has too does not count.
    """
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    for index in old:
        sketch = base.sketches[index]
        if len(sketch) <= _SIGNIFICANT_LENGTH or base.is_closer(index) or base.is_docstring(index):
            continue
        if fork.counts[sketch] <= upstream.counts[sketch]:
            continue
        holders = Counter(_definitions_with(fork, sketch)) - Counter(_definitions_with(upstream, sketch))
        scope = base.scope_of(index, index + 1)
        if any(name == (scope.name if scope else "") or (name and name not in base.named) for name in holders):
            return True
        if scope and sides.counterparts.scope(scope) is None:
            return True
    return False


def _definitions_with(source: Source, sketch: bytes) -> list[str]:
    scopes = (source.scope_of(index, index + 1) for index, one in enumerate(source.sketches) if one == sketch)
    return [scope.name if scope else "" for scope in scopes]
