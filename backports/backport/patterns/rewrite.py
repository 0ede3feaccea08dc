"""Writes an edit's new code into a file, in the file's own indentation and line endings."""

from __future__ import annotations

import re
import textwrap

from backport.formats.patchset import Alternative
from backport.patterns.model import (
    Capture,
    Pattern,
    PatternMatch,
    SearchArea,
    Undecidable,
    hole_name,
    indent_at,
    line_start,
)
from backport.syntax.splices import Overlap, Splice, spliced

_COMMENT = re.compile(rb"[ \t]*(#(?![a-z])|//)")
_OPENS_OPERAND = re.compile(r"(^|[(\[{,:\n]|[^=!<>]=|\b(return|if|while|assert))\s*\Z")
_CLOSES_OPERAND = re.compile(r"[ \t]*($|[)\]},:;\n#])")


def rewrite(path: str, data: bytes, splices: list[Splice]) -> bytes:
    """The file with these splices.

    Insertions at one place are sorted by their text, so that a stored edit always gives the same file.
    """
    try:
        return spliced(data, sorted(splices))
    except Overlap as error:
        raise Undecidable("two places to edit share a line", where=path) from error


def splices(alternative: Alternative, pattern: Pattern, area: SearchArea, match: PatternMatch) -> list[Splice]:
    """The splices that write an alternative's `before`, `replace` and `after` at one match."""
    writer = _Writer(pattern, area, match)
    found = []
    if alternative.before is not None:
        found.append(writer.before(alternative.before))
    if alternative.replace is not None:
        found += writer.replace(alternative.replace)
    if alternative.after is not None:
        found.append(writer.after(alternative.after))
    return found


class _Writer:
    def __init__(self, pattern: Pattern, area: SearchArea, match: PatternMatch) -> None:
        self.pattern = pattern
        self.area = area
        self.match = match
        self.data = area.data
        self.newline = b"\r\n" if area.data[: self._line_end(match.span[0])].endswith(b"\r\n") else b"\n"
        step = re.search(rb"^(?:def|class) [^\n]*:\r?\n(?:\r?\n)*([ \t]+)\S", area.data, re.MULTILINE)
        self.unit = step[1] if step else b"    "

    def before(self, template: str) -> Splice:
        """Inserts lines above the statement, and above the comments that lead into it."""
        at = self._own_lines()[0]
        while at and _COMMENT.match(self.data, line_start(self.data, at - 1)):
            at = line_start(self.data, at - 1)
        return Splice(at, at, self._lines(template))

    def after(self, template: str) -> Splice:
        at = self._own_lines()[1]
        return Splice(at, at, (b"" if self.data[:at].endswith(b"\n") else self.newline) + self._lines(template))

    def replace(self, template: str) -> list[Splice]:
        start, end = self.match.span
        if not template.strip() and self.match.span == self.match.statement:
            return [Splice(*self._own_lines())]
        if self.match.span == self.match.statement and ("\n" in template.strip() or self._is_elif()):
            self._own_lines()
        text = self._fill(template, indent_at(self.data, start))
        if self.match.is_operand and self.pattern.needs_brackets(text):
            text = b"(%b)" % text
        # The fork's comments inside the replaced code move above its statement.
        holes_and_comments = self.pattern.holes_and_comments.finditer(self.data[start:end].decode("latin-1"))
        comments = [piece[0].encode("latin-1") for piece in holes_and_comments if piece["comment"]]
        indent, at = indent_at(self.data, self.match.statement[0]), line_start(self.data, self.match.statement[0])
        kept = b"".join(indent + comment + self.newline for comment in comments if comment not in text)
        return [Splice(at, at, kept), Splice(start, end, text)] if kept else [Splice(start, end, text)]

    def _is_elif(self) -> bool:
        return self.data.startswith(b"elif", self.match.statement[0])

    def _line_end(self, offset: int) -> int:
        return self.data.find(b"\n", offset) + 1 or len(self.data)

    def _own_lines(self) -> tuple[int, int]:
        """The span of the statement's whole lines.

        Raises `Undecidable` if other code shares them, since a new line could then land in another block.
        """
        start, end = self.match.statement
        first, last = line_start(self.data, start), self._line_end(end)
        rest = self.data[end:last].strip()
        if self.data[first:start].strip() or self._is_elif() or (rest and not rest.startswith((b"#", b"//", b"/*"))):
            where = f"{self.area.path}:{self.area.line_at(start)}"
            raise Undecidable("the code to edit is not a statement on lines of its own", where=where)
        return first, last

    def _lines(self, template: str) -> bytes:
        indent = indent_at(self.data, self.match.statement[0])
        return indent + self._fill(template, indent) + self.newline

    def _fill(self, template: str, indent: bytes) -> bytes:
        """The template with its holes filled, and every line but the first indented."""
        first, *others = textwrap.dedent(template).strip().split("\n")
        template = "\n".join([first, *(self._indented(line, indent) for line in others)])
        text, position = b"", 0
        for piece in self.pattern.holes_and_comments.finditer(template):
            if not piece["hole"]:
                continue
            text += template[position : piece.start()].encode()
            position = piece.end()
            capture = self.match.captures.get(hole_name(piece[0]))
            if capture is None:
                hint = "A hole stands for a whole name or expression, not for a part of one."
                raise Undecidable(f"`{piece[0]}` took no code in `match`", where=self.area.path, hint=hint)
            if capture.text:
                alone = _OPENS_OPERAND.search(template, 0, piece.start()) and _CLOSES_OPERAND.match(template, position)
                code = _reindented(capture, indent_at(indent + text, len(indent + text)))
                text += b"(%b)" % code if capture.needs_brackets and not alone else code
            elif comma := re.compile(r",\s*").match(template, position):
                position = comma.end()
            else:
                text = re.sub(rb",\s*\Z|\n[ \t]*\Z", b"", text)
        return re.sub(rb"\r?\n", self.newline, text + template[position:].encode())

    def _indented(self, line: str, indent: bytes) -> str:
        code = line.lstrip(" ")
        levels, rest = divmod(len(line) - len(code), 4)
        return (indent + self.unit * levels).decode() + " " * rest + code if code else ""


def _reindented(capture: Capture, indent: bytes) -> bytes:
    """Captured code at its new depth. Code with a long string stays as it is, since its lines are data."""
    if b'"""' in capture.text or b"'''" in capture.text:
        return capture.text
    return re.sub(rb"\n%b(?![\r\n])" % capture.indent, b"\n" + indent, capture.text)
