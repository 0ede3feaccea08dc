"""A function as a run of tokens, so that it can be compared with a copy whatever its name and layout."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from backport.syntax.sequences import diff
from backport.syntax.source import Scope, Source, read_source
from backport.syntax.tokens import OPENERS, Token, lexicon_of

Tokens = tuple[bytes, ...]

# Markers stand among the tokens for the function's own name, for an annotation, and for what Python says by layout.
MARKERS = _OWN_NAME, _TYPE, _STATEMENT_END, _BLOCK_END = b"<name>", b"<type>", b"<end>", b"<dedent>"
_ANY_VARIABLE = b"<variable>"
_SEPARATORS = frozenset((_STATEMENT_END, _BLOCK_END, b";", b"{", b"}"))
_CLOSERS = frozenset(OPENERS.values())
_BEFORE_MEMBER = (b".", b"->", b"::")
_C_TYPE_KEYWORDS = frozenset(b"auto bool char const double float int long short signed unsigned".split())
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class FunctionText:
    """One function or method of a file, with the functions that are nested in it."""

    def __init__(self, path: str, source: Source, scope: Scope) -> None:
        self.path, self.source, self.scope = path, source, scope
        self.name = scope.name
        self.line = source.statements[scope.head].first + 1
        self.span = slice(source.span(scope.start).start, source.span(scope.end - 1).stop)

    @property
    def text(self) -> bytes:
        return self.source.data[self.span]

    @cached_property
    def lines(self) -> list[Tokens]:
        """The tokens of each line of code. Comments, docstrings, trailing commas and the kind of quote are left out."""
        indexes = range(self.scope.start, self.scope.end)
        return [line for index in indexes if not self.source.is_docstring(index) for line in self._lines_of(index)]

    def _lines_of(self, index: int) -> Iterator[Tokens]:
        text, lexicon = self.source.text(index), self.source.lexicon
        tokens = lexicon.tokens(text)
        if not tokens:
            yield (_BLOCK_END,)
            return
        own_name = self.scope.short_name.encode() if index == self.scope.head else None
        if own_name and lexicon.indented:
            tokens = list(_with_annotations_hidden(tokens))
        line: list[bytes] = []
        for token, following in itertools.zip_longest(tokens, tokens[1:]):
            if not (token.text == b"," and following and following.text in _CLOSERS):
                line.append(_OWN_NAME if token.text == own_name else token.text.replace(b"'", b'"'))
            if following and line and b"\n" in text[token.end : following.start]:
                yield tuple(line)
                line = []
        yield (*line, _STATEMENT_END) if lexicon.indented else tuple(line)

    @cached_property
    def tokens(self) -> Tokens:
        return joined(self.lines)

    @cached_property
    def statement_count(self) -> int:
        return len(body_statements(self.tokens))

    @cached_property
    def words(self) -> frozenset[bytes]:
        """Every name that the code uses."""
        return frozenset(filter(self.source.lexicon.is_name, set(self.tokens)))

    @cached_property
    def variables(self) -> frozenset[bytes]:
        """The parameters and local variables, which a copy can rename without changing what it does."""
        find = _python_variables if self.source.lexicon.indented else _c_variables
        return frozenset(find(self.tokens, self.words))

    def tokens_renamed(self, names: Mapping[bytes, bytes]) -> Tokens:
        """The tokens with some variables renamed. A member of the same name stays as it is."""
        pairs = itertools.pairwise((b"", *self.tokens))
        return tuple(token if before in _BEFORE_MEMBER else names.get(token, token) for before, token in pairs)

    def tokens_in_names_of(self, original: FunctionText) -> Tokens:
        """The tokens, with each variable that stands for one of the original's throughout under the original's name."""
        own, theirs = self.variables - original.words, original.variables - self.words
        if not own or not theirs:
            return self.tokens
        left = list(self.tokens_renamed(dict.fromkeys(own, _ANY_VARIABLE)))
        right = list(original.tokens_renamed(dict.fromkeys(theirs, _ANY_VARIABLE)))
        votes = Counter(
            (self.tokens[i], original.tokens[j]) for i, j in _equal_positions(left, right) if left[i] == _ANY_VARIABLE
        )
        own_uses, their_uses = Counter(self.tokens), Counter(original.tokens)
        names = {
            name: other for (name, other), count in votes.items() if 2 * count > max(own_uses[name], their_uses[other])
        }
        return self.tokens_renamed(names)

    def is_named_after(self, original: FunctionText) -> bool:
        """Whether the name has every part of the original's, as `Sm70Pool.pages` and `Pool.pages_sm70` have."""
        return original._name_parts <= self._name_parts

    @cached_property
    def _name_parts(self) -> set[str]:
        return {part.lower() for part in _NAME_PART.findall(self.name)} or {self.name}


def functions_of(path: str, data: bytes) -> list[FunctionText]:
    """The file's functions and methods in order, without nested ones. Empty for a language that has no lexer."""
    lexicon = lexicon_of(path)
    if lexicon is None:
        return []
    source = read_source(lexicon, data)
    functions: list[FunctionText] = []
    for scope in source.scopes:
        if scope.is_function and not (functions and scope.start < functions[-1].scope.end):
            functions.append(FunctionText(path, source, scope))
    return functions


def joined(lines: Sequence[Tokens]) -> Tokens:
    return tuple(itertools.chain.from_iterable(lines))


def body_statements(tokens: Tokens) -> list[Tokens]:
    """A function's tokens as statements, without its decorators and its heading."""
    runs = [tuple(run) for is_separator, run in itertools.groupby(tokens, _SEPARATORS.__contains__) if not is_separator]
    return runs[next((index for index, run in enumerate(runs) if _OWN_NAME in run), 0) + 1 :]


def count_runs(run: Tokens, tokens: Tokens) -> int:
    """How often the tokens of `run` stand next to each other in `tokens`."""
    starts = (start for start, token in enumerate(tokens) if token == run[0])
    return sum(tokens[start : start + len(run)] == run for start in starts)


def _with_annotations_hidden(heading: list[Token]) -> Iterator[Token]:
    """A Python heading with one marker for each annotation, since changing one repairs nothing. Triton's do count."""
    depth, in_default, in_parameters = 0, False, True
    annotation: list[Token] | None = None
    for token in heading:
        ends_item = token.text in (b",", b"=", b")") and depth == 1 if in_parameters else token.text == b":"
        if annotation and ends_item:
            is_tritons = annotation[0].text == b"tl"
            yield from annotation if is_tritons else [Token(_TYPE, annotation[0].start, annotation[-1].end)]
            annotation = None
        if annotation is None:
            yield token
            in_parameters = in_parameters and token.text != b"->"
            in_default = token.text == b"=" if ends_item else in_default
            if token.text == b"->" or (token.text == b":" and depth == 1 and not in_default):
                annotation = []
        else:
            annotation.append(token)
        depth += (token.text in OPENERS) - (token.text in _CLOSERS)


def _equal_positions(left: Sequence[bytes], right: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    i = j = 0
    for edit in diff(left, right):
        yield from zip(range(i, edit.start), itertools.count(j))
        i, j = edit.end, edit.new_end
    yield from zip(range(i, len(left)), itertools.count(j))


def _python_variables(tokens: Tokens, words: frozenset[bytes]) -> Iterator[bytes]:
    depth, in_heading = 0, False
    targets: list[bytes] = []
    for before, token, after in zip((_STATEMENT_END, *tokens), tokens, (*tokens[1:], b""), strict=False):
        depth += (token in OPENERS) - (token in _CLOSERS)
        in_heading = token == b"def" or (in_heading and token != _STATEMENT_END)
        if token in words:
            is_parameter = in_heading and depth == 1 and before in (b"(", b",", b"*", b"**")
            if is_parameter or before == b"as":
                yield token
            elif before in (_STATEMENT_END, _BLOCK_END, b"for") or (targets and before == b","):
                targets = [*targets, token] if after in (b",", b"=", b":", b"in") else []
        elif token in (b"=", b":", b"in"):
            yield from targets
            targets = []
        elif token != b",":
            targets = []


def _c_variables(tokens: Tokens, words: frozenset[bytes]) -> Iterator[bytes]:
    """The names that follow a type. After `*`, `&` or `>`, which are operators too, it takes a parameter or a `=`."""
    in_heading = True
    for before, token, after in zip((b"", *tokens), tokens, tokens[1:], strict=False):
        in_heading = in_heading and token != b"{"
        follows_type = before in words or before in _C_TYPE_KEYWORDS
        follows_sign = before in (b"*", b"&", b">") and (in_heading or after == b"=")
        if token in words and (follows_type or follows_sign) and after in (b"=", b";", b",", b")", b"[", b":"):
            yield token
