"""Patterns for C, C++, CUDA and any other text, matched on tokens with balanced brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backport.errors import InputError
from backport.patterns.model import (
    HOLE,
    Capture,
    Pattern,
    PatternMatch,
    SearchArea,
    StepLimit,
    comments_and_holes,
    hole_name,
    indent_at,
    outermost,
)
from backport.syntax.tokens import C_LEXICON

# Finer than the lexer's tokens, so that a hole can stand for a part of `1.5f`, and `< <` fits `<<`.
_WORDS = (
    rb"(?P<continuation>\\\r?\n)|%b|(?:u8|[uUL])(?=R\")|\w+|\+\+|--|&&|\|\||->|::|[-+*/%%&|^<>=!]=|\S" % HOLE.encode()
)
_C_TOKEN = re.compile(C_LEXICON.comment_or_literal + b"|" + _WORDS, re.DOTALL)
_C_HOLES_AND_COMMENTS = comments_and_holes(C_LEXICON.comment_or_literal)
# In text of an unknown language, nothing is skipped as a comment, and a quote without its mate is an ordinary token.
_TEXT_TOKEN = re.compile(rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|""" + _WORDS, re.DOTALL)
_TEXT_HOLES_AND_COMMENTS = comments_and_holes(
    rb"(?P<comment>//[^\r\n]*|/\*.*?\*/)|"
    + b"|".join(rb"QQQ(?:\\.|[^\\])*?QQQ|Q(?:\\.|[^Q\\\n])*Q".replace(b"Q", quote) for quote in (b'"', b"'"))
)
_SKIPPED = ("comment", "continuation")
_DEPTH = {b"(": 1, b"[": 1, b"{": 1, b")": -1, b"]": -1, b"}": -1}
_JOINTS = frozenset({b".", b"->", b"::"})
MAX_HOLES = 100

Token = re.Match[bytes]
Captures = dict[str, Capture]


def _is_hole(word: bytes) -> bool:
    return word.startswith(b"$") and len(word) > 1


class TokenPattern(Pattern):
    """A pattern of tokens. A hole at either end takes one token, since nothing says where it would stop."""

    def __init__(self, text: str, is_c: bool) -> None:
        self.holes_and_comments = _C_HOLES_AND_COMMENTS if is_c else _TEXT_HOLES_AND_COMMENTS
        self._lexer = _C_TOKEN if is_c else _TEXT_TOKEN
        data = text.encode()
        self.words = [token[0] for token in self._tokens(data, 0, len(data))]
        if all(map(_is_hole, self.words)):
            raise InputError("the pattern has no code")
        if self.words[0].startswith(b"$$$") or self.words[-1].startswith(b"$$$"):
            raise InputError("a pattern cannot start or end with `$$$`", hint="It fits among other code anyway.")
        if sum(map(_is_hole, self.words)) > MAX_HOLES:
            raise InputError(f"the pattern has more than the limit of {MAX_HOLES} holes")

    def _tokens(self, data: bytes, start: int, end: int) -> list[Token]:
        return [token for token in self._lexer.finditer(data, start, end) if token.lastgroup not in _SKIPPED]

    def find(self, area: SearchArea) -> list[PatternMatch]:
        tokens = self._tokens(area.data, *area.span)
        budget = StepLimit(area.path)
        matches = []
        for index, token in enumerate(tokens):
            if token[0] == self.words[0] or _is_hole(self.words[0]):
                for end, captured in self._fit(0, tokens, index, {}, budget):
                    span = (token.start(), tokens[end - 1].end())
                    matches.append(PatternMatch(span, span, captured))
                    break
        return outermost(matches)

    def fits_template(self, template: str) -> bool:
        data = template.encode()
        return bool(self.find(SearchArea("replacement", data, (0, len(data)))))

    def _fit(
        self, word: int, tokens: list[Token], at: int, captured: Captures, budget: StepLimit
    ) -> Iterator[tuple[int, Captures]]:
        """Every way to fit the pattern from its `word` on, starting at `tokens[at]`: the end, and the captures."""
        budget.spend()
        while word < len(self.words) and not _is_hole(self.words[word]):
            if at == len(tokens) or tokens[at][0] != self.words[word]:
                return
            word, at = word + 1, at + 1
        if word == len(self.words):
            yield at, captured
            return
        name = hole_name(self.words[word].decode())
        is_run = self.words[word].startswith(b"$$$")
        for end in _hole_ends(tokens, at, is_run):
            if word in (0, len(self.words) - 1) and end > at + 1:
                return
            for last, rest in self._fit(word + 1, tokens, end, captured, budget):
                capture = _capture(tokens[at:end], is_run)
                if not name or name not in rest or rest[name].key == capture.key:
                    yield last, {**rest, name: capture} if name else rest


def _hole_ends(tokens: list[Token], at: int, is_run: bool) -> Iterator[int]:
    """Where a hole that starts here may stop: with its brackets closed and, unless a run, before a separator."""
    if is_run:
        yield at
    depth = 0
    for index in range(at, len(tokens)):
        word = tokens[index][0]
        depth += _DEPTH.get(word, 0)
        if depth < 0 or (depth == 0 and not is_run and word in (b",", b";")):
            return
        if depth == 0:
            yield index + 1


def _capture(tokens: list[Token], is_run: bool) -> Capture:
    if not tokens:
        return Capture("", b"")
    data, depth, needs_brackets = tokens[0].string, 0, False
    for word in (token[0] for token in tokens):
        depth += _DEPTH.get(word, 0)
        needs_brackets |= (
            depth == 0 and word not in _DEPTH and word not in _JOINTS and not re.match(rb"""[\w"']""", word)
        )
    key = b" ".join(token[0] for token in tokens).decode("latin-1")
    start = tokens[0].start()
    return Capture(key, data[start : tokens[-1].end()], indent_at(data, start), needs_brackets and not is_run)
