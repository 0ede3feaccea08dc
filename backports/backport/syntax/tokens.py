"""Tokens, comments and strings, found by regular expressions so that fragments and broken files work too."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from backport.syntax.languages import family_of

OPENERS = {b"(": b")", b"[": b"]", b"{": b"}"}
WORD = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*")


class Token(NamedTuple):
    text: bytes
    start: int
    end: int


class Lexicon(Struct, frozen=True, eq=False, dict=True):
    """How a family of languages is written. `indented` means that indentation makes the blocks.

    `comment`, `literal` and `plain_token` are regular expressions, and `prefix` is what may stand before a literal.
    """

    indented: bool
    comment: bytes
    literal: bytes
    prefix: bytes
    plain_token: bytes
    comment_starts: tuple[bytes, ...]
    keywords: frozenset[bytes]

    @cached_property
    def opaque(self) -> re.Pattern[bytes]:
        """A comment or a literal. Each branch starts with a plain character, so `re` skips quickly to the next."""
        return re.compile(b"%b|%b" % (self.comment, self.literal), re.S)

    @property
    def comment_or_literal(self) -> bytes:
        """The expression of `opaque`, with a comment as the group `comment`."""
        return b"(?P<comment>%b)|%b" % (self.comment, self.literal)

    @cached_property
    def token(self) -> re.Pattern[bytes]:
        return re.compile(b"%b(?:%b)|%b" % (self.prefix, self.comment_or_literal, self.plain_token), re.S)

    def tokens(self, text: bytes) -> list[Token]:
        """Without comments."""
        found = self.token.finditer(text)
        return [Token(match[0], *match.span()) for match in found if not match[0].startswith(self.comment_starts)]

    def comments(self, text: bytes) -> list[Token]:
        found = self.opaque.finditer(text)
        return [Token(match[0], *match.span()) for match in found if match[0].startswith(self.comment_starts)]

    def code_only(self, text: bytes) -> bytes:
        """The text with its comments and literals blanked. Offsets and line breaks stay."""
        return self.opaque.sub(lambda match: match[0].translate(_BLANKS), text)

    def is_name(self, text: bytes) -> bool:
        return text not in self.keywords and WORD.fullmatch(text) is not None

    def masks(self, text: bytes) -> tuple[bytes, bytes]:
        """The text with its comments blanked, and that again with its strings filled with quotes.

        Offsets and line breaks stay. A line that ends inside a string ends in a backslash in the second mask.
        """
        code, shape = bytearray(text), bytearray(text)
        for match in self.opaque.finditer(text):
            found, (start, end) = match[0], match.span()
            if found.startswith(self.comment_starts):
                code[start:end] = shape[start:end] = found.translate(_BLANKS)
            else:
                shape[start:end] = found.translate(_QUOTES).replace(b'"\n', b"\\\n")
        return bytes(code), bytes(shape)


def _all_to(filler: bytes) -> bytes:
    return filler * 10 + b"\n" + filler * 245


_BLANKS, _QUOTES = _all_to(b" "), _all_to(b'"')


def _quoted(quote: bytes) -> bytes:
    return rb"Q[^Q\\\n]*(?:\\(?:\r\n|.)[^Q\\\n]*)*Q?".replace(b"Q", quote)


def _triple_quoted(quote: bytes) -> bytes:
    return rb"QQQ[^Q\\]*(?:(?:\\.?|Q(?!QQ))[^Q\\]*)*(?:QQQ)?".replace(b"Q", quote)


def _lexicon(
    *,
    indented: bool,
    comment: bytes,
    literals: list[bytes],
    prefix: bytes,
    number: bytes,
    operators: bytes,
    keywords: bytes,
) -> Lexicon:
    plain_token = b"|".join([WORD.pattern, number, operators, rb"[^\s\\]"])
    starts = (b"#",) if indented else (b"//", b"/*")
    return Lexicon(indented, comment, b"|".join(literals), prefix, plain_token, starts, frozenset(keywords.split()))


PYTHON_LEXICON = _lexicon(
    indented=True,
    comment=rb"#[^\r\n]*",
    literals=[_triple_quoted(b'"'), _triple_quoted(b"'"), _quoted(b'"'), _quoted(b"'")],
    number=rb"\.?\d(?:[eEpP][-+]|[\w.])*",
    prefix=rb"(?:[rRbBfFuU]{1,2}(?=[\"']))?",
    operators=rb"(?:\*\*|//|<<|>>|[-+*/%&|^@<>=!:])=|\*\*|//|<<|>>|->|\.\.\.",
    keywords=b"""False None True and as assert async await break class continue def del elif else except finally
    for from global if import in is lambda nonlocal not or pass raise return try while with yield""",
)
C_LEXICON = _lexicon(
    indented=False,
    comment=rb"//[^\r\n\\]*(?:\\(?:\r?\n)?[^\r\n\\]*)*|/\*.*?(?:\*/|\Z)",
    literals=[
        rb'R"(?P<fence>\w{0,16})\(.*?(?:\)(?P=fence)"|\Z)',
        _quoted(b'"'),
        # After a digit, an apostrophe groups the digits of a number, as in 1'000'000 and 0xFF'FF.
        rb"'(?:(?<![0-9a-fA-F]')|(?<=u8')|(?<=case'))(?:[^'\\\n]|\\.){1,10}'",
    ],
    number=rb"\.?\d(?:[eEpP][-+]|'[0-9a-fA-F]|[\w.])*",
    prefix=rb"(?:(?:u8|[uUL])(?=R?[\"']))?",
    operators=rb"(?:<<|[-+*/%&|^<>=!])=|\+\+|--|&&|\|\||<<|->|::|\.\.\.|\#\#",
    keywords=b"""alignas alignof auto bool break case catch char class const constexpr continue decltype default
    delete do double else enum explicit extern false float for friend goto if inline int long namespace new noexcept
    nullptr override private protected public return short signed sizeof static struct switch template this throw true
    try typedef typename union unsigned using virtual void volatile while NULL __attribute__ __declspec
    __launch_bounds__""",
)


def lexicon_of(path: str) -> Lexicon | None:
    return {"python": PYTHON_LEXICON, "c": C_LEXICON, None: None}[family_of(path)]
