"""Carries a fix into every definition of a function that callers can reach, such as both sides of an `#if`."""

from __future__ import annotations

import re

from backport.merge.counterparts import Counterparts, body_sketches
from backport.merge.pairing import similarity
from backport.merge.passages import changes_code
from backport.merge.sides import FileVersions
from backport.merge.text import merge_text
from backport.model.outcome import Conflict, SeenInFork, TextMerge
from backport.model.values import replace
from backport.result import HunkResult
from backport.syntax.reach import alternatives
from backport.syntax.source import Scope, Source

_ALIKE = 0.5
_SIGNIFICANT = 10


def has_namesakes(source: Source) -> bool:
    return len(source.named) < len(source.scopes)


def carry_into_alternatives(path: str, sides: FileVersions, *, knows_upstream: bool) -> TextMerge:
    """Returns the fork of `sides`, which has the fix in one definition, with the fix in the others too.

    With `knows_upstream`, a definition that upstream has too and leaves as it is stays so.
    """
    fork = sides.fork
    regions: list[bytes | Conflict] = []
    hunks = []
    done = 0
    for own, old, new in sorted(_alternatives(sides, knows_upstream), key=lambda found: found[0].start):
        first, last = _span(fork, own)
        texts = _text(sides.base, old), _text(sides.upstream, new), _text(fork, own)
        merged = merge_text(path, *texts)
        if first < done or (not merged.conflicts and not (merged.seen and merged.seen.lacked_code)):
            continue
        line = fork.statements[own.start].first + 1
        if merged.data is None:
            message = f"the fork defines {own.name} more than once, and the fix does not fit the one at line {line}"
            regions += [fork.data[done:first], Conflict(path, message, "conflict", own.name, *texts, path)]
        else:
            regions += [fork.data[done:first], merged.data]
            hunks.append(
                HunkResult(path=path, method="resolved", rule="each-definition", definition=own.name, line=line)
            )
        done = last
    return TextMerge((*regions, fork.data[done:]), tuple(hunks))


def join_merges(first: TextMerge, second: TextMerge) -> TextMerge:
    """Returns one merge for two, of which the second started from the first one's text."""
    seen = SeenInFork(lacked_code=True, had_code=False, had_any=False) if second.hunks else first.seen
    return replace(second, hunks=(*first.hunks, *second.hunks), seen=seen)


def _alternatives(sides: FileVersions, knows_upstream: bool) -> list[tuple[Scope, Scope, Scope]]:
    """Returns the definitions that the fix may concern, each with the base's and upstream's version."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    found = []
    for old in _edited_functions(sides):
        new = Counterparts(base, upstream).scope(old)
        namesakes = fork.named.get(old.name, [])
        if new is None or len(namesakes) <= (len(base.named[old.name]) if knows_upstream else 1):
            continue
        others = [sides.counterparts.scope(one) for one in base.named[old.name] if knows_upstream and one is not old]
        candidates = alternatives(fork, sides.counterparts.scope(old) or namesakes[0])
        found += [(own, old, new) for own in candidates if own not in others and _is_alike(sides, old, new, own)]
    return found


def _edited_functions(sides: FileVersions) -> list[Scope]:
    """Returns the outermost functions of the base whose code the fix edits."""
    found = []
    for passage in sides.passages:
        scope = sides.base.scope_of(passage.span.start, passage.span.end)
        function = scope and scope.outermost_function
        if function and function not in found and changes_code(sides, passage):
            found.append(function)
    return found


def _is_alike(sides: FileVersions, old: Scope, new: Scope, own: Scope) -> bool:
    """Whether the fork's definition has a statement that the fix removes, or much the same words as the base's."""
    before, after, there = (
        body_sketches(sides.base, old),
        body_sketches(sides.upstream, new),
        body_sketches(sides.fork, own),
    )
    if any(len(sketch) > _SIGNIFICANT for sketch in (set(before) - set(after)).intersection(there)):
        return True
    return similarity(_body_words(sides.base, old), _body_words(sides.fork, own)) >= _ALIKE


def _body_words(source: Source, scope: Scope) -> list[bytes]:
    return re.findall(rb"\w+", source.shape[source.span(scope.head).stop : _span(source, scope)[1]])


def _span(source: Source, scope: Scope) -> tuple[int, int]:
    return source.span(scope.start).start, source.span(scope.end - 1).stop


def _text(source: Source, scope: Scope) -> bytes:
    return source.data[slice(*_span(source, scope))]
