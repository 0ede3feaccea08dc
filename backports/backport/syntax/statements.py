"""Where statements begin and end. A statement is a run of whole lines; comments and blank lines lie between."""

from __future__ import annotations

import re

from msgspec import Struct

_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}\n"))
_ONE_KIND = bytes.maketrans(b"[]{}", b"()()")
_BRACKET = re.compile(rb"[(){}\[\]]")
_DIRECTIVE = re.compile(rb"#\s*(\w*)")
_MACRO_LINE = re.compile(rb"_*[A-Z][A-Z0-9]*_[A-Z0-9_]*\s*(?:\(.*\))?")
_LABEL = re.compile(rb"(?:case\b.*[^:]|[\w ]+):")
_BEFORE_DATA = re.compile(rb"(?:[=,(\[]|\breturn|\benum\b[\w\s:]*)\s*$")


class Statement(Struct, gc=False):
    """The lines `first` to `last`, counted from 0 with the end left out. The other numbers index statements.

    The end of a block is a statement too, whose `opener` began the block. In Python it has no lines.
    """

    first: int
    last: int
    parent: int = -1
    opener: int = -1
    closer: int = -1


def split_indented(shape: bytes) -> tuple[list[Statement], bool]:
    """The statements of masked Python, and whether its brackets and indentation hold together."""
    statements: list[Statement] = []
    blocks: list[tuple[int, int]] = []  # The opener, and the indentation outside it.
    brackets = shape.translate(_ONE_KIND, _ALL_BUT_BRACKETS).split(b"\n")
    first, depth, width = -1, 0, -1
    sound, opening = True, False

    def close() -> int:
        opener, outside = blocks.pop()
        statements[opener].closer = len(statements)
        end = statements[-1].last
        statements.append(Statement(end, end, statements[opener].parent, opener))
        return outside

    lines = shape.split(b"\n")
    for number, line in enumerate(lines):
        code = line.strip()
        if not code:
            continue
        if first < 0:
            first, indent = number, line.index(code[:1])
            if opening:
                sound &= indent > width
                blocks.append((len(statements) - 1, width))
            while blocks and indent <= blocks[-1][1]:
                width, opening = close(), False
            sound &= opening or width in (-1, indent)
            width = indent
        if found := brackets[number]:
            depth += 2 * found.count(b"(") - len(found)
        if depth <= 0 and code[-1] != 92:
            statements.append(Statement(first, number + 1, blocks[-1][0] if blocks else -1))
            sound &= not depth
            first, depth, opening = -1, 0, code[-1] == 58
    if first >= 0:
        statements.append(Statement(first, len(lines) - (not lines[-1]), blocks[-1][0] if blocks else -1))
    while blocks:
        close()
    return statements, sound and first < 0 and not opening


class _Braces:
    """The open brackets of C-like code. Each is the statement that it opens as a block, or None."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.open: list[int | None] = []
        self.branches: list[list[int | None]] = []
        self.sound = True

    @property
    def in_block(self) -> bool:
        return not self.open or self.open[-1] is not None

    def parent(self, current: int) -> int:
        return next((index for index in reversed(self.open) if index is not None and index != current), -1)

    def read(self, code: bytes, previous: bytes) -> None:
        current = len(self.statements) - 1
        for found in _BRACKET.finditer(code):
            if found[0] == b"{":
                before = code[max(found.start() - 80, 0) : found.start()] or previous[-80:]
                data = _BEFORE_DATA.search(before) or (before.endswith(b"{") and not self.in_block)
                self.open.append(None if data else current)
            elif found[0] in b"([":
                self.open.append(None)
            elif not self.open:
                self.sound = False
            elif (opener := self.open.pop()) not in (None, current):
                assert opener is not None
                self.statements[opener].closer = current
                self.statements[current].opener, self.statements[current].parent = opener, self.parent(current)

    def branch(self, directive: bytes) -> None:
        """Each branch of an `#if` starts from the same brackets."""
        if directive.startswith(b"if"):
            self.branches.append(self.open[:])
        elif directive.startswith(b"el") and self.branches:
            self.open = self.branches[-1][:]
        elif directive == b"endif" and self.branches:
            self.branches.pop()


def split_braced(shape: bytes) -> tuple[list[Statement], bool]:
    """The statements of masked C, C++ or CUDA, and whether its brackets balance."""
    braces = _Braces()
    statements = braces.statements
    lines = [(number, code) for number, line in enumerate(shape.split(b"\n")) if (code := line.strip())]
    ended, in_directive, previous = True, False, b""
    for index, (number, code) in enumerate(lines):
        directive = _DIRECTIVE.match(code) if code[0] == 35 and not in_directive else None
        starts = ended or (directive is not None and braces.in_block)
        if starts:
            statements.append(Statement(number, number, braces.parent(len(statements))))
        statements[-1].last = number + 1
        if directive or in_directive:
            braces.branch(directive[1] if directive else b"")
            in_directive = code[-1] == 92
            ended = not in_directive and braces.in_block
            continue
        braces.read(code, previous)
        previous = code
        following = lines[index + 1][1] if index + 1 < len(lines) else b""
        ended = braces.in_block and _ends(code, following, starts)
    return statements, braces.sound and not braces.open


def _ends(code: bytes, following: bytes, alone: bool) -> bool:
    if code == b"}":
        return not following.startswith((b"else", b"catch"))
    if code[-1] in b";{}":
        return True
    if not alone:
        return False
    return bool(_LABEL.fullmatch(code) or (_MACRO_LINE.fullmatch(code) and not following.startswith(b"{")))
