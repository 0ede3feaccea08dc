"""Merges by lines, where a line matches only a line of the same block. A twin block thus never stands in."""

from __future__ import annotations

import bisect

from backport.merge.blocks.elsewhere import Elsewhere
from backport.merge.blocks.identities import Identities
from backport.merge.blocks.version import Line, blocks_around, code_of, outside_in
from backport.merge.hunk_outcomes import LINES, PRESENT, SKIPPED, HunkGroup, HunkOutcome, Unsettled
from backport.merge.lines import SAME_LINES, touching_edits
from backport.merge.regions import Layout
from backport.model.outcome import TextMerge
from backport.model.values import replace
from backport.syntax.blocks.languages import BlockLanguage
from backport.syntax.blocks.model import BlockPath, describe
from backport.syntax.blocks.outline import BlockOutline, parse_blocks
from backport.syntax.sequences import Edit, agreeing, diff
from backport.syntax.splices import Splice

BLOCK = "block"
"""The rule for a hunk whose block the fork moved or relabelled, or that touches a block which the fork changed."""

_OTHER_SPACING = "the fork has these lines with other indentation, spacing or line breaks"

Place = tuple[int, int]


def merge_blocks(
    language: BlockLanguage, path: str, base: bytes, upstream: bytes, fork: bytes, *, is_excerpt: bool
) -> TextMerge:
    """With `is_excerpt`, the texts are a patch's hunk and the lines of the fork that were chosen for it."""
    merge = _BlockMerge(language, base, upstream, fork, is_excerpt)
    old, new, own = ([line.text for line in version.lines] for version in (merge.base, merge.upstream, merge.fork))
    layout = Layout(path, old, new, own, definition_at=merge.base_outline.name_at)
    stretches = merge.stretches()
    merged = layout.merged(stretches)
    if merged.data is None or merged.data in (fork, upstream):
        return merged
    if (stray := merge.stray_stretch(stretches, merged.data)) is None:
        return merged
    obstacle = Unsettled("the merge would put lines into another block than the one they belong to")
    by_lines = stretches[stray].by_lines
    stretches[stray] = HunkGroup(by_lines, [HunkOutcome(by_lines[0].lines, obstacle=obstacle)])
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
        self.elsewhere = Elsewhere(self.base, self.upstream, self.fork)
        self.edits = diff(self.base.lines, self.upstream.lines)
        self._runs_by_block: dict[BlockPath, list[tuple[Edit, Place]]] = {}

    def _outline(self, data: bytes) -> BlockOutline:
        return BlockOutline(self.language, data, by_layout=self.by_layout, ignored=self.ignored)

    def stretches(self) -> list[HunkGroup]:
        stretches = []
        for lines, place in touching_edits(self.edits, diff(self.base.lines, self.fork.lines)):
            outcome = self._compare(lines, place, LINES)
            chosen = [outcome]
            if outcome.obstacle:
                edits = self._edits_touching(lines.start, lines.end)
                chosen = [self._settle_in_own_block(edit, outcome.obstacle) for edit in edits]
            stretches.append(HunkGroup([outcome], chosen))
        return stretches

    def stray_stretch(self, stretches: list[HunkGroup], merged: bytes) -> int | None:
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
            expected += [(line, number) for line in self.elsewhere.sides(outcome.lines)[1]]
            done, latest = outcome.place[1], number
        expected += [(line, latest) for line in self.fork.lines[done:]]
        found = self.identities.read(self._outline(merged)).lines
        pairs = zip(expected, found, strict=False)
        return next((number for (wanted, number), line in pairs if code_of([wanted]) != code_of([line])), None)

    def _edits_touching(self, start: int, end: int) -> list[Edit]:
        first = bisect.bisect_left(self.edits, start, key=lambda edit: edit.end)
        return self.edits[first : bisect.bisect_right(self.edits, end, key=lambda edit: edit.start)]

    def _compare(self, lines: Edit, place: Place, rule: str) -> HunkOutcome:
        """What becomes of upstream's edit of `lines`, given that the fork has `place` for them."""
        (old, new), own = self.elsewhere.sides(lines), self.fork.lines[slice(*place)]
        outcome = HunkOutcome(lines, place=place, is_code=code_of(old) != code_of(new))
        is_in_place = own == new or (outcome.is_code and code_of(own) == code_of(new))
        if is_in_place or self.elsewhere.has_added_blocks(lines):
            return self._as_present(outcome)
        if own != old:
            differs_in_spacing = _without_spacing(own) == _without_spacing(old)
            return replace(outcome, obstacle=Unsettled(_OTHER_SPACING if differs_in_spacing else SAME_LINES))
        if doubt := self.elsewhere.why_not_the_only_place(lines) or self.elsewhere.why_not_to_add(lines):
            return replace(outcome, obstacle=Unsettled(doubt))
        known = (block for block in blocks_around(old + new) if block in self.base.spans)
        is_relabelled = any(self.fork.titles.get(block) != block[-1] for block in known)
        splice = Splice(*place, b"".join(line.text for line in new))
        return replace(outcome, rule=BLOCK if is_relabelled else rule, splices=(splice,))

    def _as_present(self, outcome: HunkOutcome) -> HunkOutcome:
        """The outcome for an edit whose new lines the fork has: present, unless the old ones are left somewhere."""
        doubt = self.elsewhere.why_not_the_only_place(outcome.lines) or self.elsewhere.why_not_removed(outcome.lines)
        return replace(outcome, obstacle=Unsettled(doubt)) if doubt else replace(outcome, rule=PRESENT)

    def _settle_in_own_block(self, edit: Edit, obstacle: Unsettled) -> HunkOutcome:
        """Tries an edit that conflicts in the whole file again within each block around it, from the outside in."""
        old, new = self.elsewhere.sides(edit)
        blocks = outside_in(_common_block(old + new))
        for block in blocks:
            for lines, place in self._runs_within(block):
                is_this_edit = lines.start <= edit.start and edit.end <= lines.end
                if is_this_edit and not (outcome := self._compare(lines, place, BLOCK)).obstacle:
                    return outcome
        if code_of(old) == code_of(new):
            return HunkOutcome(edit, SKIPPED, is_code=False)
        kept = (block for block in blocks if block in self.base.spans and block in self.upstream.spans)
        if missing := next((block for block in kept if block not in self.fork.spans), None):
            obstacle = Unsettled(f"the fork has no {describe(missing) or 'such document'} in this file")
        elif self.elsewhere.matches_upstream(edit) or self.elsewhere.has_added_blocks(edit):
            return self._as_present(HunkOutcome(edit))
        return HunkOutcome(edit, obstacle=obstacle)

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


def _without_spacing(lines: list[Line]) -> bytes:
    return b"".join(word for line in lines for word in line.text.split())


def _common_block(lines: list[Line]) -> BlockPath:
    """The innermost block that holds all the code among these lines."""
    paths = [line.block for line in lines if line.code] or [line.block for line in lines]
    first, last = min(paths), max(paths)
    return next((block for block in reversed(outside_in(first)) if last[: len(block)] == block), ())
