"""Where each statement of one version of a file stands in another."""

from __future__ import annotations

import functools
import re
from collections import Counter

from backport.merge.pairing import ALIKE, Pairing, similarity
from backport.syntax.sequences import diff
from backport.syntax.source import Scope, Source

_WORDS = re.compile(rb"\w+")
_SUBJECT = re.compile(
    rb"""\s*(?: (?:async\s+)?(?:def|class)\s+\w+ | from\s+\S+\s+import | return\b | raise\b | except\b
    | \#\s*define\s+\w+
    | (?!(?:if|elif|else|while|for|with|switch|assert)\b) [^=(\n]*?[\w.\]]+ (?=\s*(?::[^:]|=[^=]|\()))""",
    re.X,
)
_SAME_DEFINITION = 0.6
_MOST_CANDIDATES = 400
_SIGNIFICANT_LENGTH = 16
_FEWEST_VOTES = 3


@functools.lru_cache(maxsize=8192)
def _subject_and_words(code: bytes) -> tuple[bytes, list[bytes]]:
    """What a statement defines, assigns or calls, and its words."""
    subject = _SUBJECT.match(code[:200])
    return subject[0].split()[-1 - subject[0].endswith(b" import")] if subject else b"", _WORDS.findall(code[:4000])


def likeness(old: Source, i: int, new: Source, j: int) -> float:
    """How surely two statements are versions of each other, from 0 to 1."""
    left, right = old.statements[i], new.statements[j]
    if old.is_closer(i) or new.is_closer(j) or (left.closer < 0) != (right.closer < 0):
        return 0
    if (left.opener < 0) != (right.opener < 0) or old.is_docstring(i) != new.is_docstring(j):
        return 0
    if old.sketches[i] == new.sketches[j]:
        return 1
    if old.sketches[i].startswith(b"#include") or new.sketches[j].startswith(b"#include"):
        return 0
    (subject, words), (new_subject, new_words) = (
        _subject_and_words(old.code[old.span(i)]),
        _subject_and_words(new.code[new.span(j)]),
    )
    score = similarity(words, new_words)
    same_body = left.closer > i + 1 and right.closer > j + 1 and old.sketches[i + 1] == new.sketches[j + 1]
    if (subject and subject == new_subject) or same_body or old.is_docstring(i):
        return ALIKE + (0.99 - ALIKE) * score
    return 0 if b"from" in (*words[:1], *new_words[:1]) else 0.95 * score


def closer_of(old: Source, index: int, new: Source, opener: int | None) -> int | None:
    """Returns the partner of a block's end, given `opener`, the partner of the block's beginning."""
    closer = -1 if opener is None else new.statements[opener].closer
    return closer if closer >= 0 and new.is_closer(closer) == old.is_closer(index) else None


def body_sketches(source: Source, scope: Scope) -> list[bytes]:
    return [source.sketches[index] for index in range(scope.head + 1, scope.end) if not source.is_closer(index)]


class Counterparts:
    """Pairs the definitions and statements of two versions of a file.

    Definitions are paired by name, or else by body, wherever they stand. Statements are paired only within such a pair,
    so a function that moved is followed, and a look-alike is never taken for it.
    """

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self._scopes: dict[int, Scope | None] = {}
        self._windows: dict[int, tuple[dict[int, int], list[int], Pairing]] = {}

    def partner(self, index: int) -> int | None:
        """Returns the new file's version of a statement, or None. The places before and after the file pair too."""
        if not 0 <= index < len(self.old):
            return -1 if index < 0 else len(self.new)
        if self.old.is_closer(index):
            return closer_of(self.old, index, self.new, self.partner(self.old.statements[index].opener))
        scope = self.old.scope_of(index, index + 1)
        other = self.scope(scope) if scope else None
        if scope and (other is None or index == scope.head):
            # The heading of a function that took in this one's body is not this one's heading.
            is_borrowed = (
                other and other.name != scope.name and (other.name in self.old.named or scope.name in self.new.named)
            )
            return other.head if other and not is_borrowed else None
        found = self._partner_within(scope, other, index)
        return found if found is not None and self.new.scope_of(found, found + 1) is other else None

    def scope(self, scope: Scope) -> Scope | None:
        """Returns the new file's version of a definition, or None."""
        if scope.head not in self._scopes:
            self._scopes[scope.head] = self._find(scope)
        return self._scopes[scope.head]

    def _find(self, scope: Scope) -> Scope | None:
        named = self._by_name(scope)
        if named and named.end - named.start > (scope.end - scope.start) / 2:
            return named
        # A much shorter namesake may be a wrapper around the function that has the code.
        if named:
            return self._by_statements(scope) or named
        return self._by_body(scope) or self._by_statements(scope) or self._by_place(scope)

    def _partner_within(self, scope: Scope | None, other: Scope | None, index: int) -> int | None:
        window = scope.head if scope else -1
        if window not in self._windows:
            old, new = self.old, self.new
            left, right = own_statements(old, scope), own_statements(new, other)
            pairing = Pairing(
                [old.sketches[i] for i in left],
                [new.sketches[j] for j in right],
                lambda i, j: likeness(old, left[i], new, right[j]),
            )
            self._windows[window] = {i: position for position, i in enumerate(left)}, right, pairing
        positions, right, pairing = self._windows[window]
        position = pairing.partner(positions[index]) if index in positions else None
        return None if position is None else right[position]

    def _by_name(self, scope: Scope) -> Scope | None:
        outer = self.scope(scope.outer) if scope.outer else None
        name = outer.name + scope.name[len(scope.outer.name) :] if outer and scope.outer else scope.name
        namesakes, candidates = self.old.named[scope.name], self.new.named.get(name, [])
        if len(namesakes) == len(candidates) == 1:
            return candidates[0]
        if not candidates or (scope.outer and not outer):
            return None
        # Overloads: the same heading decides, or else the place among the neighbours.
        same = [one for one in candidates if _heading(self.new, one) == _heading(self.old, scope)]
        if len(same) == 1 == sum(_heading(self.old, one) == _heading(self.old, scope) for one in namesakes):
            return same[0]
        blocks = {self.new.statements[one.head].parent for one in same}
        if self.new.lexicon.indented and len(namesakes) == len(blocks) == 1:
            return same[-1]  # In Python a later definition replaces an earlier one.
        head = self._partner_within(scope.outer, outer, scope.head)
        return next((one for one in candidates if one.head == head), None)

    def _by_body(self, scope: Scope) -> Scope | None:
        """A definition that the old file lacks, if each is the other's only likely match."""
        arrived, left = self._definitions_without_namesake
        match = best_match(self.old, scope, self.new, arrived)
        return match if match and best_match(self.new, match, self.old, [scope, *left]) is scope else None

    def _by_statements(self, scope: Scope) -> Scope | None:
        """The function that has most of those statements which occur once in each file, as after a split."""
        old, new = self.old, self.new
        if not scope.is_function:
            return None
        significant = [
            one for one in body_sketches(old, scope) if len(one) > _SIGNIFICANT_LENGTH and old.counts[one] == 1
        ]
        found = [self._index_by_sketch[one] for one in significant if new.counts[one] == 1]
        votes = Counter(new.scope_of(index, index + 1) for index in found)
        for other, count in votes.most_common(1):
            if other and other.is_function and count >= max(_FEWEST_VOTES, 0.8 * len(found), 0.3 * len(significant)):
                return other
        return None

    def _by_place(self, scope: Scope) -> Scope | None:
        """A function of a new name, in the same place among its neighbours, with much the same heading and words."""
        outer = self.scope(scope.outer) if scope.outer else None
        if not scope.is_function or scope.name in self.new.named or (scope.outer and not outer):
            return None
        head = self._partner_within(scope.outer, outer, scope.head)
        other = None if head is None else self.new.scope_of(head, head + 1)
        if other is None or other.head != head or other.name in self.old.named:
            return None
        is_alike = similarity(_words(self.old, scope), _words(self.new, other)) >= _SAME_DEFINITION
        return other if is_alike and len(body_sketches(self.old, scope)) >= _FEWEST_VOTES else None

    @functools.cached_property
    def _index_by_sketch(self) -> dict[bytes, int]:
        return {sketch: index for index, sketch in enumerate(self.new.sketches)}

    @functools.cached_property
    def _definitions_without_namesake(self) -> tuple[list[Scope], list[Scope]]:
        return (
            [scope for scope in self.new.scopes if scope.name not in self.old.named],
            [scope for scope in self.old.scopes if scope.name not in self.new.named],
        )


def best_match(source: Source, scope: Scope, other: Source, candidates: list[Scope]) -> Scope | None:
    """The one candidate whose body is much like the scope's. A name that stayed, in another class, counts for it."""
    if len(candidates) > _MOST_CANDIDATES:
        candidates = [one for one in candidates if one.short_name == scope.short_name][:_MOST_CANDIDATES]
    wanted = body_sketches(source, scope)
    scores = {}
    for one in candidates:
        if one.is_function == scope.is_function and 1 / 3 < (one.end - one.start) / (scope.end - scope.start) < 3:
            found = body_sketches(other, one)
            score = similarity(wanted, found)
            if score < _SAME_DEFINITION and len(wanted) == len(found):
                score = _same_but_for_names(wanted, found)
            scores[one] = score + 0.2 * (one.short_name == scope.short_name)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or scores[ranked[0]] < _SAME_DEFINITION:
        return None
    return ranked[0] if len(ranked) == 1 or scores[ranked[0]] - scores[ranked[1]] > 0.1 else None


def _same_but_for_names(old: list[bytes], new: list[bytes]) -> float:
    """Returns the lowest passing score for two bodies that differ only in one name, and 0 for others."""
    left, right = (_WORDS.findall(b" ".join(sketches)) for sketches in (old, new))
    if len(old) < 3 or len(left) != len(right):
        return 0
    swaps = {(tuple(left[one.start : one.end]), tuple(right[one.new_start : one.new_end])) for one in diff(left, right)}
    return _SAME_DEFINITION if len(swaps) == 1 else 0


def own_statements(source: Source, scope: Scope | None) -> list[int]:
    """The statements of a definition or of the file. Each definition inside is represented by its heading."""
    found = []
    index, end = (scope.start, scope.end) if scope else (0, len(source))
    while index < end:
        inner = source.starting.get(index)
        if inner is None or inner is scope:
            found.append(index)
            index += 1
        else:
            found.append(inner.head)
            index = inner.end
    return found


def _heading(source: Source, scope: Scope) -> list[bytes]:
    return source.sketches[scope.start : scope.head + 1]


def _words(source: Source, scope: Scope) -> list[bytes]:
    return _WORDS.findall(source.code, source.span(scope.head).stop, source.span(scope.end - 1).stop)
