"""C-family source as words and brackets, which holds up where macros defeat a parser."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator

from backport.check.context import lines_with
from backport.syntax.tokens import C_LEXICON

_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)
WORD = re.compile(rb"\b[A-Za-z_]\w*")

_NO_TYPE = rb"(?:return|else|case|new|delete|throw|goto|if|ifdef|ifndef|elif|undef|defined|sizeof|typename|and|or|not)"
_DECLARES = (
    rb"#\s*define\s+WORD\b|\b(?:struct|class|enum|union|namespace|using|typename|concept)\s+WORD\b|\}\s*WORD\s*;"
    rb"|\busing\b.*::WORD\s*;|\(\s*\*\s*WORD\s*\)|^\s*WORD\s*(?:=[^=;]*)?,?\s*$|\benum\b.*\bWORD\b"
    rb"|(?:\b(?!" + _NO_TYPE + rb"\b)\w+|[\w*&>]>)(?:\s+[*&]*|[*&]+\s+)(?:\w+::)*WORD\s*(?:[(;={\[,):]|$)"
)


@functools.lru_cache(maxsize=16)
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
    return next(declarations(data, word), None) is not None


def declarations(data: bytes, word: str) -> Iterator[bytes]:
    """The lines that look like a declaration of this name."""
    if word.encode() in data:
        pattern = re.compile(_DECLARES.replace(b"WORD", re.escape(word.encode())))
        yield from (line for line in lines_with(code_of(data), word) if pattern.search(line[:2000]))


def mentions(data: bytes, word: str) -> bool:
    """Whether code, rather than a comment, has this word."""
    pattern = re.compile(rb"\b%b\b" % re.escape(word.encode()))
    return word.encode() in data and any(map(pattern.search, lines_with(code_of(data), word)))
