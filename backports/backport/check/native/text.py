"""C-family source as words and brackets, which holds up where macros defeat a parser."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from backport.check.context import lines_with
from backport.syntax.languages import CPP, CUDA
from backport.syntax.tokens import C_LEXICON

SOURCES = (*CPP.suffixes, *CUDA.suffixes, ".inc", ".inl", ".ipp", ".tcc", ".def", ".cl", ".in", ".src")
MOST_WORDS = 400
"""How many names a check looks up for one file."""

_QUALIFIER = re.compile(rb"(?:(\w+)\s*::\s*)(?:\w+\s*::\s*)*$|(\.|->|::)\s*(?:template\s+)?$")
_LIBRARY_NAMESPACES = frozenset({"std", "cuda", "cub", "thrust", "at", "c10", "torch", "llvm", "mlir", "sycl"})
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)
WORD = re.compile(rb"\b[A-Za-z_]\w*")

_NO_TYPE = rb"(?:return|else|case|new|delete|throw|goto|if|ifdef|ifndef|elif|undef|defined|sizeof|typename|and|or|not)"
_DECLARES = (
    rb"#\s*define\s+WORD\b|\b(?:struct|class|enum|union|namespace|using|typename|concept)\s+WORD\b|\}\s*WORD\s*;"
    rb"|\busing\b.*::WORD\s*;|\(\s*\*\s*WORD\s*\)|^\s*WORD\s*(?:=[^=;]*)?,?\s*$|\benum\b.*\bWORD\b"
    rb"|(?:\b(?!" + _NO_TYPE + rb"\b)\w+|[\w*&>]>)(?:\s+[*&]*|[*&]+\s+)(?:\w+::)*WORD\s*(?:[(;={\[,):]|$)"
)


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
    needs_earlier = re.compile(
        rb"\btemplate\s*<\s*>|\b(?:struct|class|union)\s+%b\s*<|::\s*%b\s*\(" % ((word.encode(),) * 2)
    )
    return any(not needs_earlier.search(line) for line in _declaring_lines(data, word))


def _declaring_lines(data: bytes, word: str) -> Iterator[bytes]:
    if word.encode() in data:
        pattern = re.compile(_DECLARES.replace(b"WORD", re.escape(word.encode())))
        yield from (line for line in lines_with(code_of(data), word) if pattern.search(line[:2000]))


def mentions(data: bytes, word: str) -> bool:
    """Whether code, rather than a comment, has this word."""
    return next(offsets_of(data, word), None) is not None


def offsets_of(data: bytes, word: str) -> Iterator[int]:
    """Where code has this whole word."""
    if word.encode() in data:
        pattern = re.compile(rb"%b\b(?<!\w%b)" % ((re.escape(word.encode()),) * 2))
        yield from (found.start() for found in pattern.finditer(code_of(data)))


def line_around(code: bytes, offset: int) -> bytes:
    return code[code.rfind(b"\n", 0, offset) + 1 : code.find(b"\n", offset) + 1 or len(code)]
