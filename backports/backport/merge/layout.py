"""Indentation: upstream's lines as the fork would write them."""

from __future__ import annotations

from msgspec import Struct

from backport.syntax.source import Source

_TAB = 8


def width(indent: bytes) -> int:
    return len(indent.expandtabs(_TAB))


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


class Margin(Struct, frozen=True):
    """`theirs` and `ours` are one statement's indentation on each side, and the units are what a level adds."""

    theirs: bytes
    ours: bytes
    their_unit: bytes = b""
    our_unit: bytes = b""

    def convert(self, indent: bytes, scaled: bool = True) -> bytes:
        deeper = width(indent) - width(self.theirs)
        if scaled and self.their_unit and self.our_unit:
            levels, rest = divmod(deeper, width(self.their_unit))
            deeper = levels * width(self.our_unit) + rest
        total = max(width(self.ours) + deeper, 0)
        if b"\t" in self.ours + self.our_unit:
            return b"\t" * (total // _TAB) + b" " * (total % _TAB)
        return b" " * total

    def lines(self, source: Source, first: int, last: int) -> list[bytes]:
        """Some of a file's lines, moved. Those inside a string are data and stay, unless it is a docstring."""
        lines = source.lines[first:last]
        if self.theirs == self.ours and (self.their_unit == self.our_unit or not self.our_unit):
            return lines
        for number in range(first, last):
            line, index = lines[number - first], source.at_line(number)
            indent, start = indent_of(line), source.offsets[number]
            statement = source.statements[index] if index < len(source) else None
            continues = statement is not None and statement.first < number
            in_string = continues and source.shape[start - 2 : start + 1] in (b'\\\n"', b"\\\n\\")
            is_directive = not source.lexicon.indented and line.lstrip().startswith(b"#")
            if not line.strip() or is_directive or (in_string and not source.is_docstring(index)):
                continue
            margin = self
            if continues:
                margin = Margin(
                    source.indent(index), self.convert(source.indent(index)), self.their_unit, self.our_unit
                )
            # A line that is aligned with a bracket above it keeps its distance.
            hangs = not continues or (
                not in_string and width(indent) - width(margin.theirs) <= 2 * width(self.their_unit)
            )
            lines[number - first] = margin.convert(indent, hangs) + line[len(indent) :]
        return lines

    def statement(self, source: Source, index: int) -> bytes:
        return b"".join(self.lines(source, source.statements[index].first, source.statements[index].last))
