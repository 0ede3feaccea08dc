"""Finds code that a fix deletes, and that the fork has not deleted but moved out of its place."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from backport.merge.counterparts import body_sketches
from backport.merge.duplicates import code_statements
from backport.merge.hunks.text import shape_of
from backport.merge.moves import Moves, suffixes_like
from backport.merge.sides import FileVersions
from backport.model.change import FileChange
from backport.model.roles import is_test
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import WORD, lexicon_of

_FEWEST_NAMES = 3
_FEWEST_STATEMENTS = 3
_MOST_FILES = 24


def moved_instead_of_deleted(file: FileChange, fork: bytes, moves: Moves) -> str | None:
    """Returns a message that says where the code is now. `fork` is the fork's file, which lacks that code."""
    lexicon = lexicon_of(file.path)
    if lexicon is None or fork == file.new or is_test(file.path):
        return None
    own = read_source(lexicon, fork)
    for old, new in _images(file):
        sides = FileVersions(read_source(lexicon, old), read_source(lexicon, new), own)
        for name, path in _moved_definitions(file, sides, moves):
            return f"upstream removes {name}, which the fork seems to have moved to {path}"
        for name, other in _joined_definitions(sides) if file.has_images else ():
            return f"upstream removes {name}, and the fork has that code in {other}"
        for place in _moved_statements(file, sides, moves) if file.has_images else ():
            return f"the fork has moved code that upstream removes, to {place}"
    return None


def _images(file: FileChange) -> list[tuple[bytes, bytes]]:
    """Returns the whole file before and after the fix, or else each run of lines that its hunks delete."""
    if file.old is not None and file.new is not None:
        return [(file.old, file.new)]
    deleted = (b"".join(block.removed) for hunk in file.hunks for block in shape_of(hunk).blocks if not block.added)
    return [(textwrap.dedent(text.decode("latin-1")).encode("latin-1"), b"") for text in deleted]


def _moved_definitions(file: FileChange, sides: FileVersions, moves: Moves) -> Iterator[tuple[str, str]]:
    """Yields each definition that upstream removes and that another file has, with that file's path."""
    for scope in sides.base.scopes:
        is_removed = scope.head not in sides.kept and (scope.outer is None or scope.outer.head in sides.kept)
        if is_removed and scope.name not in sides.upstream.named and scope.name not in sides.fork.named:
            path = moves.home_of(file.path, sides, scope)
            if path and path not in moves.named:
                yield scope.name, path


def _joined_definitions(sides: FileVersions) -> Iterator[tuple[str, str]]:
    """Yields each removed function whose statements are mostly in a function that only the fork has, with its name."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    own = [
        one for one in fork.scopes if one.is_function and one.name not in base.named and one.name not in upstream.named
    ]
    for scope in base.scopes:
        body = body_sketches(base, scope) if scope.is_function and scope.name not in upstream.named else []
        for other in own if len(body) >= _FEWEST_STATEMENTS and scope.name not in fork.named else ():
            if 2 * len(set(body).intersection(body_sketches(fork, other))) > len(body):
                yield scope.name, other.name


def _moved_statements(file: FileChange, sides: FileVersions, moves: Moves) -> Iterator[str]:
    """Yields places where another function has a deleted statement, and upstream's version of that function has not."""
    base = sides.base
    deletions = (one.span for one in sides.passages if one.span.new_start == one.span.new_end)
    for index in (index for span in deletions for index in code_statements(base, range(span.start, span.end))):
        scope = base.scope_of(index, index + 1)
        names = set(WORD.findall(base.shape[base.span(index)])) - base.lexicon.keywords
        if scope is None or not scope.is_function or scope.head not in sides.kept or len(names) < _FEWEST_NAMES:
            continue
        if (
            base.statements[index].closer >= 0
            or sides.upstream.counts[base.sketches[index]] >= base.counts[base.sketches[index]]
        ):
            continue
        yield from sorted(_holders(sides.fork, base.sketches[index]) - _holders(base, base.sketches[index]))
        yield from _callers_with(file, base, index, scope.name, moves)


def _callers_with(file: FileChange, base: Source, index: int, function: str, moves: Moves) -> Iterator[str]:
    """Yields other files that name a function and have one of its statements. Only upstream's tree can tell a move."""
    if moves.upstream is None:
        return
    line, sketch = base.lines[base.statements[index].first].strip().decode(errors="replace"), base.sketches[index]
    paths = set(moves.tree.search([line], suffixes_like(file.path))) - moves.named
    for word in function.split("."):  # A method's name alone, such as `__init__`, is in many files that never call it.
        paths &= set(moves.tree.search([word], suffixes_like(file.path))) if paths else set()
    for path in sorted(path for path in paths if not is_test(path))[:_MOST_FILES]:
        own, theirs = moves.tree.read(path), moves.upstream_file(path)
        holders = [_holders(read_source(base.lexicon, one.data if one else b""), sketch) for one in (own, theirs)]
        if holders[0] and not holders[1]:
            yield path


def _holders(source: Source, sketch: bytes) -> set[str]:
    """Returns the names of the definitions that have a statement."""
    scopes = (source.scope_of(index, index + 1) for index, one in enumerate(source.sketches) if one == sketch)
    return {scope.name for scope in scopes if scope}
