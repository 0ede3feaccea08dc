"""C-family source as words and brackets, which holds up where macros defeat a parser."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from backport.syntax.languages import CPP, CUDA
from backport.syntax.tokens import C_LEXICON

SOURCES = (*CPP.suffixes, *CUDA.suffixes, ".inc", ".inl", ".ipp", ".tcc", ".def", ".cl", ".in", ".src")
MOST_WORDS = 400
"""How many names a check looks up for one file."""

_QUALIFIER = re.compile(rb"(?:(\w+)\s*::\s*)(?:\w+\s*::\s*)*$|(\.|->|::)\s*(?:template\s+)?$")
_LIBRARY_NAMESPACES = frozenset({"std", "cuda", "cub", "thrust", "at", "c10", "torch", "llvm", "mlir", "sycl"})
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*([<"])([^>"\n]+)')
WORD = re.compile(rb"\b[A-Za-z_]\w*")

_NO_TYPE = rb"(?:return|else|case|new|delete|throw|goto|if|ifdef|ifndef|elif|undef|defined|sizeof|typename|and|or|not)"
# These read a line in which `_NAME_` stands for the name in question, so that they are compiled only once.
_DECLARES = re.compile(
    rb"#\s*define\s+_NAME_\b|\b(?:struct|class|enum|union|namespace|using|typename|concept)\s+_NAME_\b"
    rb"|\}\s*_NAME_\s*;|\busing\b.*::_NAME_\s*;|\(\s*\*\s*_NAME_\s*\)|^\s*_NAME_\s*(?:=[^=;]*)?,?\s*$"
    rb"|\benum\b.*\b_NAME_\b"
    rb"|(?:\b(?!" + _NO_TYPE + rb"\b)\w+|[\w*&>]>)(?:\s+[*&]*|[*&]+\s+)(?:\w+::)*_NAME_\s*(?:[(;={\[,):]|$)"
)
_NEEDS_EARLIER = re.compile(rb"\btemplate\s*<\s*>|\b(?:struct|class|union)\s+_NAME_\s*<|::\s*_NAME_\s*\(")
_WORD_BYTE = re.compile(rb"\w")
_LONGEST_LINE = 2000


class Qualifier(NamedTuple):
    """What leads up to a name: the first `namespace` of `a::b::name`, or else a `.`, a `->` or a bare `::`."""

    namespace: str = ""
    is_access: bool = False

    @property
    def is_library(self) -> bool:
        return self.namespace in _LIBRARY_NAMESPACES


def qualifier_at(code: bytes, offset: int) -> Qualifier:
    found = _QUALIFIER.search(code[max(offset - 100, 0) : offset])
    return Qualifier((found[1] or b"").decode(), bool(found[2])) if found else Qualifier()


@functools.lru_cache(maxsize=64)
def code_of(data: bytes) -> bytes:
    """The text with comments and literals blanked out, so that every offset stays."""
    return C_LEXICON.code_only(data)


def includes_in(data: bytes) -> Iterator[re.Match[bytes]]:
    """Each `#include` that begins a line. Its groups are the opening quote or bracket, and the name."""
    for found in _INCLUDE.finditer(data):
        if not data[data.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip():
            yield found


def imbalance(data: bytes) -> dict[str, int]:
    """For each kind of bracket, and for `#if`, how many more open than close."""
    code = code_of(data)
    directives = Counter(_CONDITIONAL.findall(code))
    counts = {pair: code.count(pair[:1].encode()) - code.count(pair[1:].encode()) for pair in ("{}", "()", "[]")}
    return {**counts, "#if and #endif": directives[b"if"] - directives[b"endif"]}


def declares(data: bytes, word: str) -> bool:
    """Whether a line looks like a declaration or a definition of this name."""
    return next(_declaring_lines(data, word), None) is not None


def introduces(data: bytes, word: str) -> bool:
    """As `declares`, without what needs an earlier declaration: a specialisation, or a definition of `Class::name`."""
    return any(not _NEEDS_EARLIER.search(line) for line in _declaring_lines(data, word))


def declares_at(data: bytes, word: str, offset: int) -> bool:
    """Whether this one mention looks like a declaration, other than one that needs an earlier one."""
    line = _marked_line(code_of(data), word, offset)
    return _DECLARES.search(line) is not None and not _NEEDS_EARLIER.search(line)


def _declaring_lines(data: bytes, word: str) -> Iterator[bytes]:
    lines = (_marked_line(code_of(data), word, offset) for offset in offsets_of(data, word))
    return (line for line in lines if _DECLARES.search(line))


def _marked_line(code: bytes, word: str, offset: int) -> bytes:
    """The line with `_NAME_` for the word. A function's name in the first column gets the type from the line above."""
    start, end = code.rfind(b"\n", 0, offset) + 1, code.find(b"\n", offset) + 1 or len(code)
    lead, rest = code[start:offset], code[offset + len(word) : end]
    if start and not lead and rest.startswith(b"("):
        above = line_around(code, start - 1).strip()
        lead = b"" if above.startswith(b"#") else above if above.endswith(b" *") else above + b" "
    return b"%b_NAME_%b" % (lead[-_LONGEST_LINE:], rest[:_LONGEST_LINE])


def mentions(data: bytes, word: str) -> bool:
    """Whether code, rather than a comment, has this word."""
    return next(offsets_of(data, word), None) is not None


def offsets_of(data: bytes, word: str) -> Iterator[int]:
    """Where code has this whole word."""
    needle, offset = word.encode(), -1
    code = code_of(data) if needle in data else b""
    while (offset := code.find(needle, offset + 1)) >= 0:
        if not (offset and _WORD_BYTE.match(code, offset - 1)) and not _WORD_BYTE.match(code, offset + len(needle)):
            yield offset


def line_around(code: bytes, offset: int) -> bytes:
    return code[code.rfind(b"\n", 0, offset) + 1 : code.find(b"\n", offset) + 1 or len(code)]
