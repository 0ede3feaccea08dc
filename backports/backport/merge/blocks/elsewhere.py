"""What the rest of the fork's file says about one of upstream's edits, whatever stands at the edit's own place."""

from __future__ import annotations

import bisect
import functools
import re
from collections import defaultdict

from backport.merge.blocks.version import Code, Line, Version, blocks_around, code_of, outside_in
from backport.syntax.blocks.model import BlockPath, describe
from backport.syntax.sequences import Edit, diff


class Elsewhere:
    """Each `why_` method returns a reason to stop, or None."""

    def __init__(self, base: Version, upstream: Version, fork: Version) -> None:
        self.base, self.upstream, self.fork = base, upstream, fork

    def sides(self, edit: Edit) -> tuple[list[Line], list[Line]]:
        """The edit's lines in the base and in upstream."""
        return self.base.lines[edit.start : edit.end], self.upstream.lines[edit.new_start : edit.new_end]

    def why_not_the_only_place(self, edit: Edit) -> str | None:
        """The fork defines the edit's block again: with the same title, or faulty too and under another condition."""
        old, new = self.sides(edit)
        for block in (block for block in blocks_around(old + new) if block in self.fork.unique):
            in_base, in_upstream, in_fork = (
                len(one.spans.get(block, ())) for one in (self.base, self.upstream, self.fork)
            )
            # List items with one title have the same keys, and each has them once.
            has_one_parent = len(self.fork.spans.get(block[:-1], ())) <= 1
            if in_fork > max(in_base, in_upstream, 1) and has_one_parent:
                return f"the fork has {describe(block)} more than once"
            for namesake in self._own_definitions[block[:-1], block[-1].name]:
                if namesake != block and self._needs_edit(namesake, edit):
                    return f"the fork also has {describe(namesake)}, which needs this change too"
        return None

    def why_not_removed(self, edit: Edit) -> str | None:
        """The fork still has a block that the edit removes, or all the words of a removed line in a line of its own."""
        old, new = map(code_of, self.sides(edit))
        kept = set(new)
        for block, code in (line for line in old if line not in kept):
            words = _words(code)
            is_block_left = block in self.fork.spans and block not in self.upstream.spans
            if is_block_left or (words and any(words <= own for own in self._words_of_own_lines[block])):
                return f"the fork has what upstream removes in another place, in {describe(block) or 'this file'}"
        return None

    def why_not_to_add(self, edit: Edit) -> str | None:
        """The fork has all the lines that the edit brings, in another place in their block."""
        added = [line for line in code_of(self.sides(edit)[1]) if self._is_new(line) and _words(line[1])]
        if added and self._has_enough(added):
            return (
                f"the fork has the lines that upstream adds in another place, in {describe(added[0][0]) or 'this file'}"
            )
        return None

    def has_added_blocks(self, edit: Edit) -> bool:
        """Whether the edit only adds keys or definitions, which the fork has word for word in another place."""
        old, new = map(code_of, self.sides(edit))
        added = {next((one for one in outside_in(block) if one not in self.base.spans), ()) for block, _ in new}
        return bool(added and not old) and all(
            block in self.fork.unique and self.fork.code_in(block) == self.upstream.code_in(block) for block in added
        )

    def matches_upstream(self, edit: Edit) -> bool:
        """Whether the fork's code is upstream's at the edit. It may lack code on one side, and adds none on either."""
        numbers, differences = self._differences_from_upstream
        start, end = bisect.bisect_left(numbers, edit.new_start), bisect.bisect_left(numbers, edit.new_end)
        touching = [other for other in differences if other.start <= end and start <= other.end]
        adds_code = any(other.new_start < other.new_end for other in touching)
        lacks_the_edit = any(other.start < end and start < other.end for other in touching)
        return (
            len(touching) < 2
            and not adds_code
            and not lacks_the_edit
            and self._has_enough(code_of(self.sides(edit)[1]))
        )

    def _is_new(self, line: Code) -> bool:
        return self.upstream.counts[line] > self.base.counts[line]

    def _has_enough(self, lines: list[Code]) -> bool:
        return all(self.fork.counts[line] >= self.upstream.counts[line] for line in lines)

    def _needs_edit(self, block: BlockPath, edit: Edit) -> bool:
        """Whether one of the fork's blocks has the edit's old lines, or for an insertion the line above, unfixed."""
        own = {code.strip() for _, code in self.fork.code_in(block)}
        old, new = ({code.strip() for _, code in code_of(side)} for side in self.sides(edit))
        if removed := old - new:
            return removed <= own
        above = {code.strip() for _, code in code_of(self.base.lines[: edit.start])[-1:]}
        return above <= own and not new <= own

    @functools.cached_property
    def _own_definitions(self) -> defaultdict[tuple[BlockPath, str], list[BlockPath]]:
        """The definitions that only the fork has, by their parent and their name."""
        found = defaultdict(list)
        for block in sorted(self.fork.unique - self.base.spans.keys() - self.upstream.spans.keys()):
            found[block[:-1], block[-1].name].append(block)
        return found

    @functools.cached_property
    def _words_of_own_lines(self) -> defaultdict[BlockPath, list[set[bytes]]]:
        found = defaultdict(list)
        for block, code in self.fork.counts - self.upstream.counts:
            found[block].append(_words(code))
        return found

    @functools.cached_property
    def _differences_from_upstream(self) -> tuple[list[int], list[Edit]]:
        """The numbers of upstream's lines of code, and the edits that turn those into the fork's."""
        numbers = [number for number, line in enumerate(self.upstream.lines) if line.code]
        return numbers, diff(code_of(self.upstream.lines), code_of(self.fork.lines))


def _words(code: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", code))
