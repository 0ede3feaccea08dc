"""A file as statements and definitions: a fast, forgiving reading that does not depend on layout."""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections import Counter

from msgspec import Struct

from backport.syntax.kept import kept_by_content
from backport.syntax.lines import split_lines
from backport.syntax.phrases import code_key
from backport.syntax.statements import split_braced, split_indented
from backport.syntax.tokens import Lexicon

_LAYOUT = b" \t\r\n\f\\(),\"'"
_PYTHON_HEAD = re.compile(rb"\s*(?:async\s+)?(def|class)\s+([\w\x80-\xff]+)")
_TYPE_HEAD = re.compile(rb"\b(?:class|struct|union)\s+(?:[A-Z_0-9]+\s+(?=\w))?([\w:]+)[^()=]*$")
_FUNCTION_HEAD = re.compile(rb"(?<![\w:~])(operator\s*(?:\(\)|[^\s(]+)|[\w:~]+)\s*\(")
_TEMPLATE_ARGUMENTS = re.compile(rb"<[^<>]*>")
_DOCSTRING = re.compile(rb'\s*[rRuU]?"[\s"\\]*')


class Scope(Struct, frozen=True, eq=False, gc=False):
    """A function or class: the statements `start` to `end`, from its first decorator to its closer."""

    name: str
    start: int
    head: int
    end: int
    is_function: bool
    outer: Scope | None

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def outermost_function(self) -> Scope | None:
        """The outermost function around this definition, which may be the definition itself."""
        return (self.outer and self.outer.outermost_function) or (self if self.is_function else None)


class Source:
    def __init__(self, lexicon: Lexicon, data: bytes) -> None:
        self.lexicon = lexicon
        self.data = data
        self.lines = split_lines(data)
        self.offsets = [0, *itertools.accumulate(map(len, self.lines))]
        self.code, self.shape = lexicon.masks(data)
        self.statements, self.is_sound = (split_indented if lexicon.indented else split_braced)(self.shape)

    def __len__(self) -> int:
        return len(self.statements)

    def span(self, index: int) -> slice:
        statement = self.statements[index]
        return slice(self.offsets[statement.first], self.offsets[statement.last])

    def text(self, index: int) -> bytes:
        return self.data[self.span(index)]

    def key(self, index: int) -> bytes:
        """Equal for statements that are the same code."""
        return code_key(self.lexicon, self.text(index))

    def indent(self, index: int) -> bytes:
        statement = self.statements[index]
        line = self.lines[(statement if statement.first < statement.last else self.statements[statement.opener]).first]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The lines of some statements, with the comments and blank lines on either side."""
        first = self.statements[start - 1].last if start else 0
        return first, self.statements[end].first if end < len(self) else len(self.lines)

    def at_line(self, line: int) -> int:
        """The statement that holds a line, or else the next one."""
        return bisect.bisect_right(self.statements, line, key=lambda statement: statement.last)

    def line_at(self, offset: int) -> int:
        """The line that holds a byte."""
        return bisect.bisect_right(self.offsets, offset) - 1

    def is_quoted(self, line: int) -> bool:
        """Whether a line starts inside a string or a comment."""
        return any(line in lines for lines in self.quoted_lines)

    @functools.cached_property
    def quoted_lines(self) -> list[range]:
        """For each string or comment that spans lines, its lines after the first."""
        spans = (found.span() for found in self.lexicon.opaque.finditer(self.data) if b"\n" in found[0])
        return [range(self.line_at(start) + 1, self.line_at(end - 1) + 1) for start, end in spans]

    def is_trivia(self, line: int) -> bool:
        """Whether a line is a comment or a blank between statements."""
        index = self.at_line(line)
        return index == len(self) or line < self.statements[index].first

    def is_docstring(self, index: int) -> bool:
        return self.lexicon.indented and _DOCSTRING.fullmatch(self.shape[self.span(index)]) is not None

    def is_closer(self, index: int) -> bool:
        """Whether a statement ends a block and does not begin another."""
        return self.statements[index].opener >= 0 > self.statements[index].closer

    def block_at(self, index: int) -> int:
        """The statement that opens the block around the place before a statement, or -1 at the top."""
        if index >= len(self):
            return -1
        statement = self.statements[index]
        return statement.opener if statement.opener >= 0 else statement.parent

    @functools.cached_property
    def sketches(self) -> list[bytes]:
        """A cheap key for each statement, to align by. Unlike `key`, it also ignores brackets, commas and spaces.

        Statements that look alike everywhere, such as the end of a block, carry what they belong to.
        """
        code, offsets = self.code, self.offsets
        sketches = [code[offsets[one.first] : offsets[one.last]].translate(None, _LAYOUT) for one in self.statements]
        conditions = []
        for index, statement in enumerate(self.statements):
            if statement.opener >= 0:
                sketches[index] += b"\0" + sketches[statement.opener][:80]
            elif sketches[index].startswith(b"#if"):
                conditions.append(sketches[index])
            elif conditions and sketches[index] in (b"#else", b"#endif"):
                sketches[index] += b"\0" + (conditions[-1] if sketches[index] == b"#else" else conditions.pop())
        for scope in self.scopes:
            for index in range(scope.start, scope.head):
                sketches[index] += b"\0" + scope.short_name.encode()
        return sketches

    @functools.cached_property
    def counts(self) -> Counter[bytes]:
        return Counter(self.sketches)

    @functools.cached_property
    def scopes(self) -> list[Scope]:
        """In source order, so an outer one comes before those inside it."""
        scopes: list[Scope] = []
        outer: Scope | None = None
        for index, statement in enumerate(self.statements):
            if statement.closer < 0:
                continue
            while outer and outer.end <= index:
                outer = outer.outer
            if head := self._head(index, outer):
                name = head[0].decode(errors="replace").replace("::", ".").strip(".")
                start = index
                while start and self.code[self.span(start - 1)].lstrip().startswith(b"@"):
                    start -= 1
                outer = Scope(
                    f"{outer.name}.{name}" if outer else name, start, index, statement.closer + 1, head[1], outer
                )
                scopes.append(outer)
        return scopes

    def _head(self, index: int, outer: Scope | None) -> tuple[bytes, bool] | None:
        """The name that a block defines, and whether it is a function."""
        text = self.shape[self.span(index)]
        if self.lexicon.indented:
            found = _PYTHON_HEAD.match(text)
            return (found[2], found[1] == b"def") if found else None
        if (outer and outer.is_function) or self.statements[index].opener >= 0:
            return None
        text = text[:2000]
        for _ in range(3):
            text = _TEMPLATE_ARGUMENTS.sub(b"", text)
        if found := _TYPE_HEAD.search(text):
            return found[1].rstrip(b":"), False
        names = [name for name in _FUNCTION_HEAD.findall(text) if name not in self.lexicon.keywords]
        # Macros in capitals often stand before a function's name.
        name = next((name for name in names if not name.isupper()), names[0] if names else None)
        return (name, True) if name else None

    @functools.cached_property
    def named(self) -> dict[str, list[Scope]]:
        named: dict[str, list[Scope]] = {}
        for scope in self.scopes:
            named.setdefault(scope.name, []).append(scope)
        return named

    @functools.cached_property
    def starting(self) -> dict[int, Scope]:
        return {scope.start: scope for scope in self.scopes}

    def scope_of(self, start: int, end: int) -> Scope | None:
        """The innermost definition that holds some statements, or that surrounds the place before `start`."""
        index = bisect.bisect_right(self.scopes, start, key=lambda scope: scope.start) - 1
        scope = self.scopes[index] if index >= 0 else None
        while scope and not (scope.start < end <= scope.end and start < scope.end):
            scope = scope.outer
        return scope

    def scope_at(self, line: int) -> Scope | None:
        """The innermost definition at a line, counted from 0."""
        index = self.at_line(line)
        return self.scope_of(index, index + (index < len(self) and self.statements[index].first <= line))

    def definition_at(self, line: int) -> str | None:
        scope = self.scope_at(line)
        return scope.name if scope else None

    @functools.cached_property
    def indent_unit(self) -> bytes:
        """What one level of nesting usually adds."""
        openers = (index for index, one in enumerate(self.statements) if one.closer > index + 1)
        pairs = ((self.indent(index), self.indent(index + 1)) for index in itertools.islice(openers, 200))
        steps = Counter(inner[len(outer) :] for outer, inner in pairs if len(inner) > len(outer))
        return steps.most_common(1)[0][0] if steps else b""


@kept_by_content(bytes_per_byte=15, at_least=4)  # A merge has three sides and a result.
def read_source(lexicon: Lexicon, data: bytes) -> Source:
    return Source(lexicon, data)
