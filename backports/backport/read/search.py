"""Substring search over many files, for a few words or for thousands."""

from __future__ import annotations

import bisect
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping

_WORD = re.compile(rb"\w+")
_SPACE_OUT = bytes(byte if _WORD.match(bytes([byte])) else ord(" ") for byte in range(256))
# Building the vocabulary costs about as much as this many passes over the files.
_PASSES_BEFORE_INDEX = 40


class Searcher:
    """Scans the files for the first words. From then on it scans their vocabulary, which is a tenth of the size."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents
        self._found: dict[bytes, list[str]] = {}
        self._index: _WordIndex | None = None

    def search(self, needles: Iterable[bytes]) -> list[str]:
        found: set[str] = set()
        for needle in needles:
            if needle not in self._found:
                self._found[needle] = [path for path in self._candidates(needle) if needle in self._contents[path]]
            found.update(self._found[needle])
        return sorted(found)

    def _candidates(self, needle: bytes) -> Iterable[str]:
        word = max(_WORD.findall(needle), key=len, default=b"")
        if len(self._found) >= _PASSES_BEFORE_INDEX:
            self.index()
        return self._index.files_with(word) if self._index and len(word) >= 4 else self._contents

    def index(self) -> None:
        self._index = self._index or _WordIndex(self._contents)


class _WordIndex:
    """Each word with the files that have it. It is a few flat arrays, which forked workers share without copying."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        holders: dict[bytes, list[int]] = defaultdict(list)
        for number, data in enumerate(contents.values()):
            for word in set(data.translate(_SPACE_OUT).split()):
                holders[word].append(number)
        self._paths = list(contents)
        self._words = b" ".join(holders)
        self._word_starts = array("I", itertools.accumulate((len(word) + 1 for word in holders), initial=0))
        self._holders = array("I", itertools.chain.from_iterable(holders.values()))
        self._holder_starts = array("I", itertools.accumulate(map(len, holders.values()), initial=0))

    def files_with(self, part: bytes) -> list[str]:
        """Those in which a word has this part."""
        numbers: set[int] = set()
        start = 0
        while (position := self._words.find(part, start)) >= 0:
            following = bisect.bisect_right(self._word_starts, position)
            numbers.update(self._holders[self._holder_starts[following - 1] : self._holder_starts[following]])
            start = self._word_starts[following]
        return [self._paths[number] for number in numbers]
