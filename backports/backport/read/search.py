"""Substring search over many files, for a few words or for thousands."""

from __future__ import annotations

import re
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
        self._holders: dict[bytes, list[str]] = defaultdict(list)
        self._vocabulary = b""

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
        if len(word) < 4 or not self._vocabulary:
            return self._contents
        paths: set[str] = set()
        end = 0
        while (position := self._vocabulary.find(word, end)) >= 0:
            start, end = self._vocabulary.rindex(b" ", 0, position) + 1, self._vocabulary.index(b" ", position)
            paths.update(self._holders[self._vocabulary[start:end]])
        return paths

    def index(self) -> None:
        if self._vocabulary:
            return
        for path, data in self._contents.items():
            for word in set(data.translate(_SPACE_OUT).split()):
                self._holders[word].append(path)
        self._vocabulary = b" ".join([b"", *self._holders, b""])
