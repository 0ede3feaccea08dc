"""Finds faulty code that is still in the fork although each hunk is in its place.

The fork may have copied the code into another branch, moved it, reworded it, or put it into a helper.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from backport.merge.counterparts import Counterparts, likeness, own_statements
from backport.merge.duplicates import code_of
from backport.merge.moves import suffixes_like
from backport.merge.passages import changes_code
from backport.merge.sides import Sides
from backport.merge.steps import Passage, only_imports
from backport.model.change import FileChange
from backport.model.outcome import Conflict, Regions
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.syntax.reach import preprocessor_branches
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import WORD

_VARIANT = 0.75
_FEWEST_WORDS = 2
_MOST_FILES = 24
_CALLED = re.compile(rb"(\w+)\s*(?:<[^()]*>\s*)?\(")
_FILLERS = frozenset((b"self", b"cls", b"this", b"std"))


def find_leftover(path: str, sides: Sides, tree: Tree, file: FileChange) -> Regions | None:
    """Returns the fork with a conflict at the first leftover. The fork of `sides` has the fix's hunks.

    If `file` has only hunks, the base and upstream of `sides` are copies of the fork, but for those hunks.
    """
    for passage in sides.passages:
        if changes_code(sides, passage) and not only_imports(sides.base, sides.upstream, passage.span):
            for index, message in _Search(path, sides, passage, tree, file).leftovers():
                base, upstream, fork, lines = sides.base, sides.upstream, sides.fork, passage.lines
                line = fork.statements[index].first
                conflict = Conflict(
                    path,
                    f"{message}, at line {line + 1}",
                    definition=fork.definition_at(line),
                    base=b"".join(base.lines[lines.start : lines.end]),
                    upstream=b"".join(upstream.lines[lines.new_start : lines.new_end]),
                    fork=fork.text(index),
                    upstream_path=file.old_path,
                )
                return fork.data[: fork.span(index).start], conflict, fork.data[fork.span(index).stop :]
    return None


class _Search:
    """Compares the definition around one passage in the base, upstream and the fork. None stands for the file."""

    def __init__(self, path: str, sides: Sides, passage: Passage, tree: Tree, file: FileChange) -> None:
        self.path, self.sides, self.span, self.tree, self.file = path, sides, passage.span, tree, file
        base, upstream, span = sides.base, sides.upstream, passage.span
        self.scope = base.scope_of(span.start, span.end)
        self.fixed = upstream.scope_of(span.new_start, span.new_end)
        self.own = self.scope and sides.counterparts.scope(self.scope)
        if self.own is None and self.fixed:
            self.own = Counterparts(upstream, sides.fork).scope(self.fixed)
        self.removed = [index for index in code_of(base, range(span.start, span.end)) if not _is_heading(base, index)]
        self.only_removes = not code_of(upstream, range(span.new_start, span.new_end))

    def leftovers(self) -> Iterator[tuple[int, str]]:
        """Yields statements of the fork, each with what is wrong."""
        if len({self.scope is None, self.fixed is None, self.own is None}) > 1:
            return
        for index in self._copies() if self.removed else self._unguarded_places():
            yield index, "the fork has the code from before the fix in another place too"
        if self.only_removes and self.scope and self.scope.is_function:
            if self.own and self._is_rewritten():
                yield self.own.head, "the fork has none of the code around what upstream removes"
            yield from self._moved()

    def _is_rewritten(self) -> bool:
        """Whether the fork's function shares no statement with upstream's, so that a deletion cannot be seen in it."""
        upstream, fork = self.sides.upstream, self.sides.fork
        _, new, own = self._statements()
        wanted = [index for index in new if not _is_heading(upstream, index)]
        return bool(wanted) and not any(likeness(upstream, j, fork, k) > _VARIANT for j in wanted for k in own)

    def _statements(self) -> tuple[list[int], list[int], list[int]]:
        sides = self.sides
        sources = (sides.base, self.scope), (sides.upstream, self.fixed), (sides.fork, self.own)
        old, new, own = (
            [index for index in own_statements(source, scope) if _does_something(source, index)]
            for source, scope in sources
        )
        return old, new, own

    def _copies(self) -> Iterator[int]:
        """Yields statements that upstream replaces, if the fork has them more often than upstream keeps them."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        _, new, own = self._statements()
        for index in self.removed:
            if len(_words(base, index)) >= _FEWEST_WORDS and fork.counts[base.sketches[index]]:
                copies, kept = _equal_to(base, index, fork, own), _equal_to(base, index, upstream, new)
                if len(copies) > len(kept):
                    yield copies[-1]
        if not self.file.has_images:
            yield from self._unguarded_places()

    def _unguarded_places(self) -> Iterator[int]:
        """Yields places in another branch where the statements around the passage stand as they do in the base."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        old, new, own = self._statements()
        reach = 1 if self.file.has_images else 2
        above = [index for index in old if index < self.span.start and not _is_heading(base, index)][-reach:]
        below = [index for index in old if index >= self.span.end and not _is_heading(base, index)][:reach]
        if not self.scope or not self.scope.is_function or not below or (not above and not self.removed):
            return
        window = [index for index in old if (above or self.removed)[0] <= index <= below[-1]]
        places, kept = _runs_equal_to(base, window, fork, own), _runs_equal_to(base, window, upstream, new)
        if len(places) > len(kept) or not self.file.has_images:
            ends = _equal_to(base, below[0], fork, own)
            for place in places:
                end = own[own.index(place) + len(window) - 1]
                if any(_exclude_each_other(fork, end, other) for other in ends):
                    yield place

    def _moved(self) -> Iterator[tuple[int, str]]:
        """Yields the fork's own statements that do what upstream removes, or that call a function which does."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        _, new, own = self._statements()
        if self.file.has_images:
            known = Counter(upstream.sketches[index] for index in new)
            strays = Counter(fork.sketches[index] for index in own) - known
            own = [index for index in own if fork.sketches[index] in strays and fork.sketches[index] not in base.counts]
        else:
            shown = {b"".join(line.split()) for hunk in self.file.hunks for line in hunk.new}
            own = [index for index in own if b"".join(fork.lines[fork.statements[index].first].split()) not in shown]
        own = [index for index in own if not _is_heading(fork, index)]
        for index in self.removed:
            words = _words(base, index)
            if len(words) < _FEWEST_WORDS or base.statements[index].closer >= 0 or self._is_added_again(index):
                continue
            for other in own:
                if _contains(_words(fork, other), words):
                    yield other, "the fork has moved or reworded code that upstream removes"
            callers = {name: other for other in own for name in _CALLED.findall(fork.shape[fork.span(other)])}
            for name in self._helpers(index, set(callers) - fork.lexicon.keywords):
                yield callers[name], f"the fork has moved code that upstream removes into {name.decode()}"

    def _is_added_again(self, index: int) -> bool:
        """Whether the fix moves a statement, instead of deleting it."""
        base, upstream, words = self.sides.base, self.sides.upstream, _words(self.sides.base, index)
        added = [_words(upstream, j) for one in self.sides.passages for j in range(*one.span[2:])]
        added += [WORD.findall(line) for hunk in self.file.hunks for tag, line in hunk.lines if tag == "+"]
        return any(_contains(one, words) for one in added) or any(
            b"".join(base.text(index).split()) in b"".join(b"".join(hunk.new).split()) for hunk in self.file.hunks
        )

    def _helpers(self, index: int, names: set[bytes]) -> Iterator[bytes]:
        """Yields those names that the fork defines as a function with a statement of the base in it."""
        base, fork = self.sides.base, self.sides.fork
        words = _words(base, index)
        if not names or not self.own:
            return
        suffixes = suffixes_like(self.path)
        paths = set(self.tree.search([max(words, key=len).decode(errors="replace")], suffixes))
        paths &= set(self.tree.search(sorted(name.decode() for name in names), suffixes))
        files = [self.tree.read(path) for path in sorted(paths - {self.path}) if not is_test(path)][:_MOST_FILES]
        local = set(_words(base, self.scope.head)) if self.scope else set()
        for source in (fork, *(read_source(fork.lexicon, file.data) for file in files if file)):
            for scope in source.scopes:
                name = scope.short_name.encode()
                if name not in names or name in words or not scope.is_function or scope is self.own:
                    continue
                # The helper may have other names for the parameters.
                wanted = [word for word in words if word not in local]
                wanted = wanted if len(wanted) >= _FEWEST_WORDS else words
                body = code_of(source, range(scope.head + 1, scope.end))
                if any(_contains(_words(source, one), wanted) for one in body):
                    yield name


def _is_heading(source: Source, index: int) -> bool:
    """Whether a statement is the first line of a definition, or a decorator above it."""
    scope = source.scope_of(index, index + 1)
    return scope is not None and index <= scope.head


def _does_something(source: Source, index: int) -> bool:
    return not (source.is_closer(index) or source.is_docstring(index) or source.sketches[index].startswith(b"#"))


def _words(source: Source, index: int) -> list[bytes]:
    words = re.findall(rb"\w+", source.code[source.span(index)])
    return [word for word in words if word not in _FILLERS]


def _contains(words: list[bytes], wanted: list[bytes]) -> bool:
    """Whether some words stand among others, in order."""
    remaining = iter(words)
    return all(word in remaining for word in wanted)


def _equal_to(source: Source, index: int, other: Source, candidates: list[int]) -> list[int]:
    return _runs_equal_to(source, [index], other, candidates)


def _runs_equal_to(source: Source, run: list[int], other: Source, candidates: list[int]) -> list[int]:
    """Returns the candidates at which the same statements begin."""
    return [
        first
        for start, first in enumerate(candidates[: len(candidates) - len(run) + 1])
        if other.sketches[first] == source.sketches[run[0]]
        and list(map(other.key, candidates[start : start + len(run)])) == list(map(source.key, run))
    ]


def _exclude_each_other(source: Source, one: int, other: int) -> bool:
    """Whether two statements stand in different blocks, or on different sides of an `#if`."""
    branches = preprocessor_branches(source)
    return branches[one] != branches[other] or source.statements[one].parent != source.statements[other].parent
