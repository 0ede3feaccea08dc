"""Narrows a tree down to the few files that may hold a faulty copy, by their text alone.

Reading a file's functions costs far more than searching its text, and an engine has thousands of files.
"""

from __future__ import annotations

import itertools
import re

from backport.merge.moves import suffixes_like
from backport.model.roles import is_product
from backport.model.tree import STATE_FOLDER, SYMLINK, Tree
from backport.plan.functions import MARKERS, FunctionText, Tokens
from backport.plan.repairs import Repair

_PYTHON_GAP = rb"(?:[\s,\\]|#[^\n]*\n)*"
_C_GAP = rb"(?:[\s,\\]|//[^\n]*\n|/\*[^*]*\*/)*"
_MOST_PATTERN_TOKENS = 30
_MOST_PATTERNS = 8
# The share of the original's words, variables aside, that a copy may lack.
_MISSING_WORDS = 0.35


class CopySearch:
    """The words and patterns by which the copies of one repaired function are found."""

    def __init__(self, repair: Repair) -> None:
        self.original = original = repair.before
        self.words = original.words - original.variables
        self._longest_first = sorted(self.words, key=len, reverse=True)
        runs = sorted((_longest_stretch(old.tokens) for old in repair.old_lines), key=self._weight, reverse=True)
        self.patterns = [(self._needles(run), _pattern(run, original)) for run in runs[:_MOST_PATTERNS] if run]

    def paths(self, tree: Tree) -> set[str]:
        found: set[str] = set()
        for needles, pattern in self.patterns:
            for path in tree.search(needles, suffixes_like(self.original.path)):
                if path in found or not is_product(path) or path.startswith(f"{STATE_FOLDER}/"):
                    continue
                file = tree.read(path)
                if file and file.mode != SYMLINK and self._matches(pattern, file.data):
                    found.add(path)
        return found

    def may_be_a_copy(self, function: FunctionText) -> bool:
        shorter, longer = sorted(one.scope.end - one.scope.start for one in (function, self.original))
        return longer <= 4 * shorter and any(self._matches(pattern, function.text) for _, pattern in self.patterns)

    def _matches(self, pattern: re.Pattern[bytes], text: bytes) -> bool:
        """Whether the text has the old lines, with most of the original's words within reach of them."""
        if not self._has_most_words(text):
            return False
        reach, position = len(self.original.text), 0
        while match := pattern.search(text, position):
            # The window also covers the matches that are skipped.
            if self._has_most_words(text[max(match.start() - 2 * reach, 0) : match.end() + 3 * reach]):
                return True
            position = match.end() + reach
        return False

    def _has_most_words(self, text: bytes) -> bool:
        missing = (word for word in self._longest_first if word not in text)
        return next(itertools.islice(missing, int(_MISSING_WORDS * len(self.words)), None), None) is None

    def _weight(self, run: Tokens) -> int:
        return sum(len(token) for token in run if token not in self.original.variables)

    def _needles(self, run: Tokens) -> list[str]:
        """Words of which a copy has one: the longest that it cannot rename, or else a variable or the name."""
        if fixed := self.words.intersection(run):
            return [_longest(fixed)]
        variables = self.original.variables.intersection(run)
        needles = [_longest(variables), _longest(self.words), self.original.scope.short_name.strip("_")]
        return [needle for needle in needles if needle]


def _longest(words: frozenset[bytes]) -> str:
    return max(sorted(words), key=len, default=b"").decode(errors="replace")


def _longest_stretch(tokens: Tokens) -> Tokens:
    """The longest part without a marker, since a marker stands for no text."""
    stretches = (tuple(run) for is_marker, run in itertools.groupby(tokens, MARKERS.__contains__) if not is_marker)
    return max(stretches, key=lambda run: sum(map(len, run)), default=())


def _pattern(run: Tokens, original: FunctionText) -> re.Pattern[bytes]:
    """Matches the tokens in any layout and with any variables. It starts at a long token, which is quick to find."""
    run = tuple(token for token in run if token != b",")
    fixed = [index for index, token in enumerate(run) if token not in original.variables]
    start = next((index for index in fixed if run[index] in original.words), fixed[0] if fixed else 0)
    parts = [
        rb"(?<!\w)[\w\x80-\xff]+\b" if token in original.variables else re.escape(token).replace(b'"', b"[\"']")
        for token in run[start : start + _MOST_PATTERN_TOKENS]
    ]
    return re.compile((_PYTHON_GAP if original.source.lexicon.indented else _C_GAP).join(parts))
