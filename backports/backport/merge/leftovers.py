"""Finds faulty code that is still in the fork although each hunk is in its place.

The fork may have copied the code into another branch, moved it, reworded it, or put it into a helper.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from backport.merge.counterparts import Counterparts, likeness, own_statements
from backport.merge.duplicates import code_statements
from backport.merge.moves import suffixes_like
from backport.merge.passages import changes_code
from backport.merge.sides import FileVersions
from backport.merge.steps import Passage, only_imports
from backport.model.change import FileChange
from backport.model.outcome import Conflict, Regions
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.syntax.reach import preprocessor_branches
from backport.syntax.source import Scope, Source, read_source

_VARIANT = 0.75
_FEWEST_WORDS = 2
_SPARE_WORDS = 4
_HUNK_CONTEXT = 3
_MOST_FILES = 24
_CALLED = re.compile(rb"(\w+)\s*(?:<[^()]*>\s*)?\(")
_FILLERS = frozenset((b"self", b"cls", b"this", b"std"))


def find_leftover(path: str, sides: FileVersions, tree: Tree, file: FileChange) -> Regions | None:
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

    def __init__(self, path: str, sides: FileVersions, passage: Passage, tree: Tree, file: FileChange) -> None:
        self.path, self.sides, self.span, self.tree, self.file = path, sides, passage.span, tree, file
        base, upstream, span = sides.base, sides.upstream, passage.span
        self.old_scope = base.scope_of(span.start, span.end)
        self.new_scope = upstream.scope_of(span.new_start, span.new_end)
        self.own_scope = self.old_scope and sides.counterparts.scope(self.old_scope)
        if self.own_scope is None and self.new_scope:
            self.own_scope = Counterparts(upstream, sides.fork).scope(self.new_scope)
        self.old = _body(base, self.old_scope)
        self.new = _body(upstream, self.new_scope)
        self.own = _body(sides.fork, self.own_scope)
        self.removed = [index for index in self.old if span.start <= index < span.end]
        self.added = [index for index in self.new if span.new_start <= index < span.new_end]

    def leftovers(self) -> Iterator[tuple[int, str]]:
        """Yields statements of the fork, each with what is wrong."""
        if self.old_scope and self.old_scope.head not in self.sides.kept:
            return  # Upstream removes the whole definition, so the fork has none to compare.
        for index in self._unfixed_under_other_names():
            yield index, "the fork has renamed this function, and one that it may be has the code from before the fix"
        if len({self.old_scope is None, self.new_scope is None, self.own_scope is None}) > 1:
            return
        in_function = self.old_scope is not None and self.old_scope.is_function
        places = self._unfixed_branches() if in_function and (self.removed or self.added) else ()
        for index in itertools.chain(self._copies(), places):
            yield index, "the fork has the code from before the fix in another place too"
        if in_function and self.own_scope and self.removed and self.span.new_start == self.span.new_end:
            if self._is_rewritten():
                yield self.own_scope.head, "the fork has none of the code around what upstream removes"
            yield from self._moved()

    def _is_rewritten(self) -> bool:
        """Whether the fork's function shares no statement with upstream's, so that a deletion cannot be seen in it."""
        upstream, fork = self.sides.upstream, self.sides.fork
        return bool(self.new) and not any(likeness(upstream, j, fork, k) > _VARIANT for j in self.new for k in self.own)

    def _copies(self) -> Iterator[int]:
        """Yields statements that upstream replaces, if the fork has them more often than upstream keeps them."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        for index in self.removed:
            if len(_words(base, index)) >= _FEWEST_WORDS and fork.counts[base.sketches[index]]:
                copies = _equal_runs(base, [index], fork, self.own)
                if copies and len(copies) > sum(upstream.key(one) == base.key(index) for one in self.new):
                    yield copies[-1]

    def _unfixed_under_other_names(self) -> Iterator[int]:
        """Yields places that stand as in the base, in functions of new names, if the fork has none of the old name."""
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        if not self.old_scope or not self.old_scope.is_function or self.old_scope.name in fork.named:
            return
        above, below = self._neighbours()
        run = [*above, *self.removed, *below]
        run = run if len(run) > 1 else self.old
        if not run or _equal_runs(base, run, upstream, self.new):
            return
        for scope in fork.scopes:
            if scope.is_function and scope.name not in base.named and scope.name not in upstream.named:
                yield from _equal_runs(base, run, fork, _body(fork, scope))

    def _unfixed_branches(self) -> Iterator[int]:
        """Yields places in another branch where the passage and its neighbours stand as they do in the base.

        A hunk does not show whether upstream has such a place too, so there more neighbours have to agree.
        """
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        above, below = self._neighbours()
        run = [*above, *self.removed, *below]
        if not below or len(run) < (2 if self.file.has_images else _HUNK_CONTEXT):
            return
        places = _equal_runs(base, run, fork, self.own)
        if self.file.has_images and len(places) <= len(_equal_runs(base, run, upstream, self.new)):
            return
        for place in places:
            following = self.own[self.own.index(place) + len(run) - len(below)]
            if any(_are_apart(fork, following, other) for other in _equal_runs(base, below[:1], fork, self.own)):
                yield place

    def _neighbours(self) -> tuple[list[int], list[int]]:
        """Returns the statements directly above and below the passage, in source order."""
        above = self._context([index for index in reversed(self.old) if index < self.span.start])
        return above[::-1], self._context([index for index in self.old if index >= self.span.end])

    def _context(self, neighbours: list[int]) -> list[int]:
        """Returns the nearest of the passage's neighbours on one side, or as many of them as the hunks show."""
        if self.file.has_images:
            return neighbours[:1]
        base, shown = self.sides.base, _squeezed(line for hunk in self.file.hunks for line in hunk.old)
        nearest = neighbours[:_HUNK_CONTEXT]
        return list(itertools.takewhile(lambda index: _squeezed([base.text(index)]) in shown, nearest))

    def _moved(self) -> list[tuple[int, str]]:
        """Returns the fork's own statements that do what upstream removes, or that call a function which does.

        A hunk does not show which other statements upstream has, so there most of what it removes has to turn up.
        """
        base, fork = self.sides.base, self.sides.fork
        strays = self._statements_of_the_fork_alone()
        callers = {name: index for index in strays for name in _CALLED.findall(fork.shape[fork.span(index)])}
        simple = [index for index in self.removed if base.statements[index].closer < 0]
        sought = [index for index in simple if _is_significant(base, index) and not self._is_kept(index)]
        found: dict[int, tuple[int, str]] = {}
        for index in sought:
            for other in strays:
                if _contains(_words(fork, other), _words(base, index)):
                    found[index] = other, "the fork has moved or reworded code that upstream removes"
            for name in self._helpers(index, set(callers) - fork.lexicon.keywords):
                found[index] = callers[name], f"the fork has moved code that upstream removes into {name.decode()}"
        return list(found.values()) if self.file.has_images or 2 * len(found) > len(sought) else []

    def _statements_of_the_fork_alone(self) -> list[int]:
        base, upstream, fork = self.sides.base, self.sides.upstream, self.sides.fork
        if self.file.has_images:
            known = {*(base.sketches[index] for index in self.old), *(upstream.sketches[index] for index in self.new)}
            return [index for index in self.own if fork.sketches[index] not in known]
        shown = _squeezed(line for hunk in self.file.hunks for line in hunk.new)
        return [index for index in self.own if _squeezed([fork.lines[fork.statements[index].first]]) not in shown]

    def _is_kept(self, index: int) -> bool:
        """Whether upstream has a removed statement in another place, because it moved it or had it twice."""
        base, upstream, words = self.sides.base, self.sides.upstream, _words(self.sides.base, index)
        added = (_words(upstream, j) for one in self.sides.passages for j in range(*one.span[2:]))
        shown = _squeezed(line for hunk in self.file.hunks for line in hunk.new)
        return any(_contains(one, words) for one in added) or _squeezed([base.text(index)]) in shown

    def _helpers(self, index: int, names: set[bytes]) -> Iterator[bytes]:
        """Yields those names that the fork defines as a function with a statement of the base in it."""
        base, fork = self.sides.base, self.sides.fork
        words = _words(base, index)
        if not names:
            return
        suffixes = suffixes_like(self.path)
        paths = set(self.tree.search([max(words, key=len).decode(errors="replace")], suffixes))
        paths &= set(self.tree.search(sorted(name.decode() for name in names), suffixes))
        files = [self.tree.read(path) for path in sorted(paths - {self.path}) if not is_test(path)][:_MOST_FILES]
        local = set(_words(base, self.old_scope.head)) if self.old_scope else set()
        for source in (fork, *(read_source(fork.lexicon, file.data) for file in files if file)):
            for scope in source.scopes:
                name = scope.short_name.encode()
                if name not in names or name in words or not scope.is_function or scope is self.own_scope:
                    continue
                # The helper may have other names for the parameters.
                wanted = [word for word in words if word not in local]
                wanted = wanted if len(wanted) >= _FEWEST_WORDS else words
                body = code_statements(source, range(scope.head + 1, scope.end))
                if any(_contains(_words(source, one), wanted) for one in body):
                    yield name


def _body(source: Source, scope: Scope | None) -> list[int]:
    """Returns the statements of a definition, or of the file, that do something and belong to no inner definition."""
    return [
        index
        for index in own_statements(source, scope)
        if (scope is None or index > scope.head)
        and source.scope_of(index, index + 1) is scope
        and not (source.is_closer(index) or source.is_docstring(index))
        and not source.sketches[index].startswith((b"#if", b"#el", b"#endif", b"#pragma"))
    ]


def _is_significant(source: Source, index: int) -> bool:
    """Whether a statement has enough names to be recognised in other words, which `return None` has not."""
    return len(set(_words(source, index)) - source.lexicon.keywords) >= _FEWEST_WORDS


def _squeezed(lines: Iterable[bytes]) -> bytes:
    return b"".join(word for line in lines for word in line.split())


def _words(source: Source, index: int) -> list[bytes]:
    words = re.findall(rb"\w+", source.code[source.span(index)])
    return [word for word in words if word not in _FILLERS]


def _contains(words: list[bytes], wanted: list[bytes]) -> bool:
    """Whether some words stand among others, in order. A much longer statement may have them by chance."""
    remaining = iter(words)
    return len(words) <= 2 * len(wanted) + _SPARE_WORDS and all(word in remaining for word in wanted)


def _equal_runs(source: Source, run: list[int], other: Source, candidates: list[int]) -> list[int]:
    """Returns the candidates at which the same statements begin."""
    return [
        first
        for start, first in enumerate(candidates[: len(candidates) - len(run) + 1])
        if other.sketches[first] == source.sketches[run[0]]
        and list(map(other.key, candidates[start : start + len(run)])) == list(map(source.key, run))
    ]


def _are_apart(source: Source, one: int, other: int) -> bool:
    """Whether two statements stand in different blocks, or on different sides of an `#if`."""
    branches = preprocessor_branches(source)
    return branches[one] != branches[other] or source.statements[one].parent != source.statements[other].parent
