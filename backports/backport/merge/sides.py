"""The three versions of a file, and how their statements correspond."""

from __future__ import annotations

import functools

from backport.merge.counterparts import Counterparts
from backport.merge.layout import Margin, width
from backport.merge.steps import find_passages, pair_statements
from backport.syntax.source import Source


class FileVersions:
    """The base, upstream's fixed file and the fork's, with their statements paired.

    `kept` maps a statement of the base to upstream's version of it, `origins` is the reverse, and `partner` gives the
    fork's version. `passages` are the runs of statements that the fix changes.
    """

    def __init__(self, base: Source, upstream: Source, fork: Source, kept: dict[int, int] | None = None) -> None:
        self.base, self.upstream, self.fork = base, upstream, fork
        self.kept = pair_statements(base, upstream) if kept is None else kept
        self.origins = {new: old for old, new in self.kept.items()}
        self.passages = find_passages(base, upstream, self.kept)
        self.counterparts = Counterparts(base, fork)
        self.partner = functools.cache(self.counterparts.partner)
        self._nearest: dict[tuple[int, int], int] = {}

    def nearest(self, index: int, direction: int) -> int:
        """The first statement of the base, from `index` on in a direction, that the fork has."""
        passed = []
        while self.partner(index) is None:
            passed.append(index)
            index = self._nearest.get((index, direction), index + direction)
        self._nearest.update(dict.fromkeys(((one, direction) for one in passed), index))
        return index

    def room(self, start: int, end: int) -> range:
        """Returns the fork's statements between the partners of those around `start` to `end` of the base.

        The range runs backwards if the fork has the two neighbours in the other order.
        """
        low, high = self.partner(self.nearest(start - 1, -1)), self.partner(self.nearest(end, 1))
        assert low is not None and high is not None
        return range(low + 1, high)

    def margin(self, index: int, own: int) -> Margin:
        """Returns the change of indentation from a statement of the base to the fork's version of it."""
        base, fork = self.base, self.fork
        return Margin(
            base.indent(index), fork.indent(own), base.indent_unit or self.upstream.indent_unit, fork.indent_unit
        )

    def margin_near(self, index: int, indent: bytes) -> Margin:
        """Returns the change of indentation for lines that upstream puts before a statement of the base.

        It is taken from the nearest paired statement that is indented no deeper than the new lines.
        """
        base = self.base
        candidates = [index - 1, index, base.block_at(index), self.nearest(index - 1, -1), self.nearest(index, 1)]
        usable = [
            (one, own)
            for one in candidates
            if 0 <= one < len(base)
            and (own := self.partner(one)) is not None
            and not base.sketches[one].startswith(b"#")
        ]
        for one, own in usable:
            if width(base.indent(one)) <= width(indent):
                return self.margin(one, own)
        return self.margin(*usable[0]) if usable else Margin(b"", b"", self.upstream.indent_unit, self.fork.indent_unit)
