"""What a hunk's heading says about its place. `block_scope.py` adds what its context says.

git writes the nearest line above the hunk that starts in the first column, or with a diff driver the nearest
definition. This tool writes the `Class.method` around the first change.
"""

from __future__ import annotations

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from backport.merge.hunks.block_scope import BlockScopes
from backport.merge.hunks.text import ForkLines, HunkSite, Shape, Span
from backport.model.values import replace
from backport.syntax.blocks.languages import block_language_of
from backport.syntax.blocks.outline import LARGEST_FILE
from backport.syntax.languages import family_of, language_of

_DOTTED_NAME = re.compile(r"\w+(?:\.~?\w+)*")
_PYTHON_DEFINITION = re.compile(r"(?:async +)?(def|class) +(\w+)(.?)")
_FUNCTION_NAME = re.compile(rb"\b(?!__)([A-Za-z_]\w*(?:::~?\w+)*) ?\(")
_HEADING_LINE = re.compile(rb"[A-Za-z_$]")
# diff -p cuts a heading to 40 bytes, and git to 80.
_SHORTEST_CUT = 38


class Scope(Struct, frozen=True):
    """The hunk should start within `spans`. If the scope `binds`, it may go nowhere else.

    `is_function` means that the spans are those of one function, so that little else is needed to place the hunk.
    `twins` have the hunk's context around other lines. Any of them may be the code that the hunk is meant for.
    """

    spans: list[Span]
    name: str = ""
    binds: bool = False
    is_function: bool = False
    twins: list[HunkSite] = []


class Scopes:
    """Finds the scope of each of a file's hunks in the fork."""

    def __init__(self, fork: ForkLines, shapes: list[Shape]) -> None:
        self.fork = fork
        self.language = language_of(fork.path)
        self.is_python = family_of(fork.path) == "python"
        self.renames = dict(_renamed_definitions(shapes))
        block_language = block_language_of(fork.path) if len(fork.data) <= LARGEST_FILE else None
        self.blocks = BlockScopes(block_language, fork) if block_language else None

    def of(self, shape: Shape) -> Scope:
        """The hunk's scope. A heading has the old name, and if the patch renames that, the fork may have the new."""
        scope = self._find(shape)
        renamed = re.sub(r"\w+", lambda word: self.renames.get(word[0], word[0]), shape.hunk.heading)
        if scope.spans or renamed == shape.hunk.heading:
            return scope
        return replace(self._find(replace(shape, hunk=replace(shape.hunk, heading=renamed))), name=scope.name)

    def _find(self, shape: Shape) -> Scope:
        if not self.blocks:
            return self._by_heading(shape.hunk.heading, shape)
        if block := self.blocks.named_block(shape):
            name, spans = block
            scope = Scope(_join_overlapping(spans), name, binds=True)
        else:
            scope = Scope(self._by_heading(shape.hunk.heading, shape).spans)
        allowed = scope.spans if scope.binds else self.fork.everywhere
        if self.blocks.is_commented_out(shape, allowed):
            return Scope([], "code that is not commented out", binds=True)
        return replace(scope, twins=self.blocks.twins(shape, scope.spans or allowed))

    def _by_heading(self, heading: str, shape: Shape) -> Scope:
        if not heading:
            return Scope(self.fork.everywhere)
        if self.language and _DOTTED_NAME.fullmatch(heading) and not self._lines_like(heading.encode()):
            return self._by_full_name(heading, shape)
        # The heading is about the lines above the hunk. Its own lines may have left that definition.
        lead = shape.hunk.lines[: shape.blocks[0].offset + 1]
        inside = not any(_HEADING_LINE.match(text) or text.startswith(b"@") for _, text in lead)
        found = _PYTHON_DEFINITION.match(heading) if self.is_python else None
        if found and (found[3] or len(heading) < _SHORTEST_CUT):
            return self._by_last_name(found[2], shape, binds=inside, is_function=found[1] == "def")
        return self._by_text(heading.encode(), inside)

    def _by_full_name(self, name: str, shape: Shape) -> Scope:
        """For a heading that this tool wrote, such as `Class.method`."""
        lead = shape.blocks[0].offset
        bodies = [(start, end) for full, start, end, _ in self._definitions[name.rpartition(".")[2]] if full == name]
        spans = [(max(start - lead, 0), end - lead + 1) for start, end in bodies]
        is_function = len(bodies) == 1 and not self.fork.lines[bodies[0][0]].lstrip().startswith((b"class", b"struct"))
        # tree-sitter misses some C++ definitions, so there a name that cannot be found may still be in the text.
        has_macros = self.language is not None and self.language.has_macros
        is_unseen = not bodies and has_macros and name.rpartition(".")[2].encode() in self.fork.data
        return Scope(_join_overlapping(spans), name, not is_unseen, is_function)

    def _by_last_name(self, name: str, shape: Shape, *, binds: bool, is_function: bool) -> Scope:
        """For a heading with a Python `def` or `class`, which does not say what class that is in."""
        lead = shape.blocks[0].offset
        spans = [(max(start - lead, 0), following + 1) for _, start, _, following in self._definitions[name]]
        return Scope(_join_overlapping(spans), name, binds, is_function and binds and len(spans) == 1)

    def _by_text(self, heading: bytes, inside: bool) -> Scope:
        """For any other heading: the lines after each line like it. `inside` says that the hunk is still under it."""
        called = None if self.is_python else _FUNCTION_NAME.search(heading)
        is_function = called is not None and b"=" not in heading[: called.start()] and inside
        is_function = is_function and (self.language is not None or heading.endswith(b"{"))
        lines = self._lines_like(heading) or (self._lines_by_function_name[called[1]] if called and is_function else [])
        spans = [(line + 1, self._next_heading(line, past_brace=is_function) + 1) for line in lines]
        name = called[1] if called and is_function else heading
        return Scope(
            _join_overlapping(spans), name.decode(errors="replace"), is_function, is_function and len(spans) == 1
        )

    def _lines_like(self, heading: bytes) -> list[int]:
        lines = self._heading_lines.get(heading[:_SHORTEST_CUT].rstrip(), [])
        return [line for line in lines if self.fork.lines[line].startswith(heading)]

    def _next_heading(self, line: int, *, past_brace: bool) -> int:
        if past_brace:
            line = _first_after(self._closing_braces, line, line)
        return _first_after(self._first_column, line, len(self.fork.lines))

    @functools.cached_property
    def _definitions(self) -> defaultdict[str, list[tuple[str, int, int, int]]]:
        """By last name: the full name, the span, and where the next definition starts."""
        from backport.syntax.outline import outline

        definitions = outline(self.fork.path, self.fork.data)
        starts = [definition.first_line - 1 for definition in definitions]
        found = defaultdict(list)
        for each in definitions:
            following = _first_after(starts, each.last_line - 1, len(self.fork.lines))
            found[each.name.rpartition(".")[2]].append((each.name, each.first_line - 1, each.last_line, following))
        return found

    @functools.cached_property
    def _first_column(self) -> list[int]:
        return [index for index, line in enumerate(self.fork.lines) if _HEADING_LINE.match(line)]

    @functools.cached_property
    def _closing_braces(self) -> list[int]:
        return [index for index, line in enumerate(self.fork.lines) if line.startswith(b"}")]

    @functools.cached_property
    def _heading_lines(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for index in self._first_column:
            found[self.fork.lines[index][:_SHORTEST_CUT].rstrip()].append(index)
        return found

    @functools.cached_property
    def _lines_by_function_name(self) -> defaultdict[bytes, list[int]]:
        found = defaultdict(list)
        for index in self._first_column:
            if called := _FUNCTION_NAME.search(self.fork.lines[index][:200]):
                found[called[1]].append(index)
        return found


def _renamed_definitions(shapes: list[Shape]) -> Iterator[tuple[str, str]]:
    """The old and the new name wherever a change replaces one definition's first line with another."""
    for block in (block for shape in shapes for block in shape.blocks):
        old, new = ([name for line in side if (name := _defined_name(line))] for side in (block.removed, block.added))
        if len(old) == len(new) == 1:
            yield old[0], new[0]


def _defined_name(line: bytes) -> str | None:
    if found := _PYTHON_DEFINITION.match(line.lstrip()[:200].decode(errors="replace")):
        return found[2]
    called = _FUNCTION_NAME.search(line[:200]) if _HEADING_LINE.match(line) else None
    return called[1].decode().rpartition(":")[2] if called else None


def _first_after(positions: list[int], after: int, default: int) -> int:
    index = bisect.bisect_right(positions, after)
    return positions[index] if index < len(positions) else default


def _join_overlapping(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
