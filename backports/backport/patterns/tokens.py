"""Patterns for C, C++, CUDA and any other text, matched on tokens with balanced brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backport.errors import InputError
from backport.patterns.model import (
    HOLE,
    OTHER_PIECES,
    Binding,
    Budget,
    Match,
    Pattern,
    Site,
    hole_name,
    indent_at,
    outermost,
)

_CODE = rf""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|{HOLE}|\w+|\+\+|--|&&|\|\||->|::|[-+*/%&|^<>=!]=|\S"""
_WITH_COMMENTS = re.compile(rf"(?P<skip>//[^\n]*|/\*.*?(?:\*/|\Z)|\\\r?\n)|{_CODE}".encode(), re.DOTALL)
_WITHOUT_COMMENTS = re.compile(rf"(?P<skip>\\\r?\n)|{_CODE}".encode(), re.DOTALL)
_DEPTH = {b"(": 1, b"[": 1, b"{": 1, b")": -1, b"]": -1, b"}": -1}
_JOINTS = frozenset({b".", b"->", b"::"})
MAX_HOLES = 100

Token = re.Match[bytes]
Bound = dict[str, Binding]


def _is_hole(word: bytes) -> bool:
    return word.startswith(b"$") and len(word) > 1


class TokenPattern(Pattern):
    """A hole at either end of the pattern takes one token, since nothing says where it would stop."""

    def __init__(self, text: str, has_comments: bool) -> None:
        self.pieces = OTHER_PIECES
        self._lexer = _WITH_COMMENTS if has_comments else _WITHOUT_COMMENTS
        data = text.encode()
        self.words = [token[0] for token in self._tokens(data, 0, len(data))]
        if all(map(_is_hole, self.words)):
            raise InputError("the pattern has no code")
        if self.words[0].startswith(b"$$$") or self.words[-1].startswith(b"$$$"):
            raise InputError("a pattern cannot start or end with `$$$`", hint="It fits among other code anyway.")
        if sum(map(_is_hole, self.words)) > MAX_HOLES:
            raise InputError(f"the pattern has more than the limit of {MAX_HOLES} holes")

    def _tokens(self, data: bytes, start: int, end: int) -> list[Token]:
        return [token for token in self._lexer.finditer(data, start, end) if not token["skip"]]

    def find(self, site: Site) -> list[Match]:
        tokens = self._tokens(site.data, *site.span)
        budget = Budget(site.path)
        matches = []
        for index, token in enumerate(tokens):
            if token[0] == self.words[0] or _is_hole(self.words[0]):
                for end, bound in self._fit(0, tokens, index, {}, budget):
                    span = (token.start(), tokens[end - 1].end())
                    matches.append(Match(span, span, bound))
                    break
        return outermost(matches)

    def fits_template(self, template: str) -> bool:
        data = template.encode()
        return bool(self.find(Site("replacement", data, (0, len(data)))))

    def _fit(
        self, word: int, tokens: list[Token], at: int, bound: Bound, budget: Budget
    ) -> Iterator[tuple[int, Bound]]:
        budget.spend()
        while word < len(self.words) and not _is_hole(self.words[word]):
            if at == len(tokens) or tokens[at][0] != self.words[word]:
                return
            word, at = word + 1, at + 1
        if word == len(self.words):
            yield at, bound
            return
        name = hole_name(self.words[word].decode())
        is_run = self.words[word].startswith(b"$$$")
        for end in _ends(tokens, at, is_run):
            if word in (0, len(self.words) - 1) and end > at + 1:
                return
            for last, rest in self._fit(word + 1, tokens, end, bound, budget):
                binding = _binding(tokens[at:end], is_run)
                if not name or name not in rest or rest[name].key == binding.key:
                    yield last, {**rest, name: binding} if name else rest


def _ends(tokens: list[Token], at: int, is_run: bool) -> Iterator[int]:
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


def _binding(tokens: list[Token], is_run: bool) -> Binding:
    if not tokens:
        return Binding("", b"")
    data, depth, loose = tokens[0].string, 0, False
    for word in (token[0] for token in tokens):
        depth += _DEPTH.get(word, 0)
        loose |= depth == 0 and word not in _DEPTH and word not in _JOINTS and not re.match(rb"""[\w"']""", word)
    key = b" ".join(token[0] for token in tokens).decode("latin-1")
    start = tokens[0].start()
    return Binding(key, data[start : tokens[-1].end()], indent_at(data, start), loose and not is_run)
