"""Merges by lines, where a line matches only a line of the same block. A twin block thus never stands in."""

from __future__ import annotations

import bisect
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from backport.merge.blocks.identities import Identities, Line
from backport.merge.hunk_outcomes import LINES, PRESENT, SKIPPED, HunkOutcome, Stretch, Unsettled
from backport.merge.lines import SAME_LINES, touching_edits
from backport.merge.regions import Layout
from backport.model.outcome import TextMerge
from backport.syntax.blocks.languages import BlockLanguage
from backport.syntax.blocks.model import BlockPath, describe
from backport.syntax.blocks.outline import BlockOutline, parse_blocks
from backport.syntax.sequences import Edit, agreeing, diff
from backport.syntax.splices import Splice

BLOCK = "block"
"""The rule for a hunk whose block the fork moved or relabelled, or that touches a block which the fork changed."""

Place = tuple[int, int]


def merge_blocks(
    language: BlockLanguage, path: str, base: bytes, upstream: bytes, fork: bytes, *, is_excerpt: bool
) -> TextMerge:
    """With `is_excerpt`, the texts are a patch's hunk and the lines of the fork that were chosen for it."""
    merge = _BlockMerge(language, base, upstream, fork, is_excerpt)
    texts = ([line.text for line in version.lines] for version in (merge.base, merge.upstream, merge.fork))
    layout = Layout(path, *texts, definition_at=merge.base_outline.name_at)
    stretches = merge.stretches()
    merged = layout.merged(stretches)
    if merged.data is None or merged.data in (fork, upstream):
        return merged
    if (stray := merge.stray_stretch(stretches, merged.data)) is None:
        return merged
    obstacle = Unsettled("the merge would put lines into another block than the one they belong to")
    by_lines = stretches[stray].by_lines
    stretches[stray] = Stretch(by_lines, [HunkOutcome(by_lines[0].lines, obstacle=obstacle)])
    return layout.merged(stretches)


class _BlockMerge:
    def __init__(self, language: BlockLanguage, base: bytes, upstream: bytes, fork: bytes, is_excerpt: bool) -> None:
        self.language = language
        # The versions are compared with each other, so all are read in the same way.
        self.by_layout = is_excerpt or any(parse_blocks(language, data).error for data in (base, upstream, fork))
        # The fork's lines were chosen within these blocks, and need not reach up to where they begin.
        self.ignored = _blocks_around_first_change(language, base, upstream) if is_excerpt else ()
        self.base_outline = self._outline(base)
        self.identities = Identities(self.base_outline)
        self.base = self.identities.base
        self.upstream = self.identities.read(self._outline(upstream), may_rename=True)
        self.fork = self.identities.read(self._outline(fork))
        self.edits = diff(self.base.lines, self.upstream.lines)
        self._runs_by_block: dict[BlockPath, list[tuple[Edit, Place]]] = {}

    def _outline(self, data: bytes) -> BlockOutline:
        return BlockOutline(self.language, data, by_layout=self.by_layout, ignored=self.ignored)

    def stretches(self) -> list[Stretch]:
        stretches = []
        for lines, place in touching_edits(self.edits, diff(self.base.lines, self.fork.lines)):
            outcome = self._compare(lines, place, LINES)
            chosen = [outcome]
            if outcome.obstacle:
                edits = self._edits_touching(lines.start, lines.end)
                chosen = [self._settle_in_own_block(edit, outcome.obstacle) for edit in edits]
            stretches.append(Stretch([outcome], chosen))
        return stretches

    def stray_stretch(self, stretches: list[Stretch], merged: bytes) -> int | None:
        """The stretch after which a line of code is in another block than upstream or the fork had it in, if any.

        That happens to lines that go in between comments or blank lines, which hold no block in place.
        """
        if not self.by_layout and parse_blocks(self.language, merged).error:
            return None  # The static checks name the error.
        carried = [(one, number) for number, stretch in enumerate(stretches) for one in stretch.chosen if one.splices]
        carried.sort(key=lambda pair: pair[0].place)
        expected: list[tuple[Line, int]] = []
        done, latest = 0, carried[0][1]
        for outcome, number in carried:
            expected += [(line, latest) for line in self.fork.lines[done : outcome.place[0]]]
            expected += [(line, number) for line in self._sides(outcome.lines)[1]]
            done, latest = outcome.place[1], number
        expected += [(line, latest) for line in self.fork.lines[done:]]
        found = self.identities.read(self._outline(merged)).lines
        pairs = zip(expected, found, strict=False)
        return next((number for (wanted, number), line in pairs if _code([wanted]) != _code([line])), None)

    def _sides(self, lines: Edit) -> tuple[list[Line], list[Line]]:
        return self.base.lines[lines.start : lines.end], self.upstream.lines[lines.new_start : lines.new_end]

    def _edits_touching(self, start: int, end: int) -> list[Edit]:
        first = bisect.bisect_left(self.edits, start, key=lambda edit: edit.end)
        return self.edits[first : bisect.bisect_right(self.edits, end, key=lambda edit: edit.start)]

    def _compare(self, lines: Edit, place: Place, rule: str) -> HunkOutcome:
        """What becomes of upstream's edit of `lines`, given that the fork has `place` for them."""
        (old, new), own = self._sides(lines), self.fork.lines[slice(*place)]
        outcome = HunkOutcome(lines, place=place, is_code=_code(old) != _code(new))
        has_it = own == new or (outcome.is_code and _code(own) == _code(new))
        if not has_it and own != old:
            return replace(outcome, obstacle=Unsettled(SAME_LINES))
        if doubt := self._repeated_block(old + new) or (self._remains(old, new) if has_it else None):
            return replace(outcome, obstacle=Unsettled(doubt))
        if has_it or (not _code(old) and self._has_blocks_of(new)):
            return replace(outcome, rule=PRESENT)
        is_relabelled = any(
            self.fork.titles.get(block) != block[-1] for block in _blocks_around(old + new) if block in self.base.spans
        )
        splice = Splice(*place, b"".join(line.text for line in new))
        return replace(outcome, rule=BLOCK if is_relabelled else rule, splices=(splice,))

    def _repeated_block(self, lines: list[Line]) -> str | None:
        """The reason to stop if the fork defines a block around these lines again, since only one copy counts."""
        for block in _blocks_around(lines):
            old, new, own = (len(version.spans.get(block, ())) for version in (self.base, self.upstream, self.fork))
            # List items with one title each have their keys once.
            has_one_parent = len(self.fork.spans.get(block[:-1], ())) <= 1
            if block in self.fork.unique and own > max(old, new, 1) and has_one_parent:
                return f"the fork has {describe(block)} more than once"
        return None

    def _remains(self, old: list[Line], new: list[Line]) -> str | None:
        """The reason to stop if what upstream removes is gone from its place only because the fork moved it.

        A line counts as moved if the fork has one of its own in that block with all of the line's words.
        """
        kept = set(_code(new))
        for block, code in (line for line in _code(old) if line not in kept):
            is_block_kept = block in self.fork.spans and block not in self.upstream.spans
            words = _words(code)
            is_line_kept = bool(words) and any(words <= own for own in self._words_of_forks_own_lines[block])
            if is_block_kept or is_line_kept:
                return f"the fork has what upstream removes in another place, in {describe(block) or 'this file'}"
        return None

    def _has_blocks_of(self, added: list[Line]) -> bool:
        """Whether the lines are only new keys or definitions, which the fork has word for word in another place."""
        outermost = {self._outermost_new_block(line.block) for line in added if line.code}
        return bool(outermost) and all(
            block in self.fork.unique
            and len(self.fork.spans[block]) == len(self.upstream.spans[block]) == 1
            and _code(self.fork.lines[slice(*self.fork.spans[block][0])])
            == _code(self.upstream.lines[slice(*self.upstream.spans[block][0])])
            for block in outermost
        )

    def _outermost_new_block(self, path: BlockPath) -> BlockPath:
        return next((block for block in _prefixes(path) if block not in self.base.spans), ())

    @functools.cached_property
    def _fork_code(self) -> Counter[tuple[BlockPath, bytes]]:
        return Counter(_code(self.fork.lines))

    @functools.cached_property
    def _upstream_code(self) -> Counter[tuple[BlockPath, bytes]]:
        return Counter(_code(self.upstream.lines))

    @functools.cached_property
    def _words_of_forks_own_lines(self) -> defaultdict[BlockPath, list[set[bytes]]]:
        found = defaultdict(list)
        for block, code in self._fork_code - self._upstream_code:
            found[block].append(_words(code))
        return found

    def _settle_in_own_block(self, edit: Edit, obstacle: Unsettled) -> HunkOutcome:
        """Tries an edit that conflicts in the whole file again within each block around it, from the outside in."""
        old, new = self._sides(edit)
        has_block = True
        for block in _prefixes(_common_block(old + new)):
            if block in self.base.spans and block not in self.fork.spans:
                obstacle = Unsettled(f"the fork has no {describe(block) or 'such document'} in this file")
                has_block = False
                break
            for lines, place in self._runs_within(block):
                if lines.start <= edit.start and edit.end <= lines.end:
                    outcome = self._compare(lines, place, BLOCK)
                    if not outcome.obstacle:
                        return outcome
        if _code(old) == _code(new):
            return HunkOutcome(edit, SKIPPED, is_code=False)
        has_it = has_block and (self._matches_upstream(edit) or (not _code(old) and self._has_blocks_of(new)))
        if has_it and not self._repeated_block(old + new) and not self._remains(old, new):
            return HunkOutcome(edit, PRESENT)
        return HunkOutcome(edit, obstacle=obstacle)

    def _matches_upstream(self, edit: Edit) -> bool:
        """Whether the fork's code is upstream's at this edit, although it lacks some of the code on one side."""
        numbers, differences = self._differences_from_upstream
        start, end = bisect.bisect_left(numbers, edit.new_start), bisect.bisect_left(numbers, edit.new_end)
        touching = [other for other in differences if other.start <= end and start <= other.end]
        if len(touching) > 1 or any(
            one.new_start < one.new_end or (one.start < end and start < one.end) for one in touching
        ):
            return False
        return all(self._fork_code[line] >= self._upstream_code[line] for line in _code(self._sides(edit)[1]))

    @functools.cached_property
    def _differences_from_upstream(self) -> tuple[list[int], list[Edit]]:
        """The numbers of upstream's lines of code, and the edits that make the fork's code of those."""
        numbers = [number for number, line in enumerate(self.upstream.lines) if line.code]
        return numbers, diff(_code(self.upstream.lines), _code(self.fork.lines))

    def _runs_within(self, block: BlockPath) -> list[tuple[Edit, Place]]:
        """The runs of touching edits if the file were only this block. Empty unless each version has it once."""
        spans = [version.spans.get(block, []) for version in (self.base, self.upstream, self.fork)]
        if block not in self._runs_by_block and all(len(each) == 1 for each in spans):
            (start, end), (new_start, new_end), (own_start, own_end) = (each[0] for each in spans)
            edits = [
                edit
                for edit in self._edits_touching(start, end)
                if start <= edit.start <= edit.end <= end and new_start <= edit.new_start <= edit.new_end <= new_end
            ]
            fork_edits = [
                Edit(edit.start + start, edit.end + start, edit.new_start + own_start, edit.new_end + own_start)
                for edit in diff(self.base.lines[start:end], self.fork.lines[own_start:own_end])
            ]
            self._runs_by_block[block] = list(touching_edits(edits, fork_edits, own_start - start))
        return self._runs_by_block.get(block, [])


def _blocks_around_first_change(language: BlockLanguage, base: bytes, upstream: bytes) -> BlockPath:
    old, new = (BlockOutline(language, data, by_layout=True) for data in (base, upstream))
    first = agreeing(old.lines, new.lines, min(len(old.lines), len(new.lines)))
    return max((one.opened_above(first, first) for one in (old, new) if first < len(one.lines)), key=len, default=())


def _code(lines: Sequence[Line]) -> list[tuple[BlockPath, bytes]]:
    """The lines without comments and blank lines."""
    return [(line.block, line.code) for line in lines if line.code]


def _words(code: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", code))


def _prefixes(path: BlockPath) -> list[BlockPath]:
    return [path[:length] for length in range(1, len(path) + 1)]


def _blocks_around(lines: list[Line]) -> list[BlockPath]:
    """Each named block that holds code among these lines."""
    paths = dict.fromkeys(line.block for line in lines if line.code)
    return list(dict.fromkeys(block for path in paths for block in _prefixes(path) if block[-1].name))


def _common_block(lines: list[Line]) -> BlockPath:
    """The innermost block that holds all the code among these lines."""
    paths = [line.block for line in lines if line.code] or [line.block for line in lines]
    first, last = min(paths), max(paths)
    return next((block for block in reversed(_prefixes(first)) if last[: len(block)] == block), ())
