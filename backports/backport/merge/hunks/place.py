"""Carries hunks into a file: as they are where they fit, and by a three-way merge where the fork has drifted."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from backport.merge.hunk_outcomes import PRESENT
from backport.merge.hunks.choose import Choice, choose
from backport.merge.hunks.text import (
    FULL_WEIGHT,
    ChangedLines,
    ForkLines,
    HunkSite,
    Shape,
    bare,
    loose,
    shape_of,
    weight,
)
from backport.model.change import Hunk
from backport.model.outcome import Conflict, Regions, SeenInFork, TextMerge
from backport.model.values import replace
from backport.result import HunkResult, Method
from backport.syntax.lines import line_ending
from backport.syntax.reach import alternatives
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of

_STANDS_ALONE = re.compile(rb"import |from \S+ import |#include |(?:async )?def |class |@")
_DEFINITION = re.compile(rb"\s*(?:(?:async )?def|class) ")
_NEARBY = 30
_NOTHING_SEEN = SeenInFork(lacked_code=False, had_code=False, had_any=False)


class _Replacement(Struct, frozen=True):
    """What takes the place of some of the fork's lines."""

    start: int
    end: int
    regions: Regions
    choice: Choice
    results: tuple[HunkResult, ...] = ()
    seen: SeenInFork | None = None


def place_hunks(
    path: str, hunks: Sequence[Hunk], fork: bytes, has_hunk: Callable[[Hunk], bool | None] = lambda hunk: None
) -> TextMerge:
    """The file keeps its line endings and its byte-order mark.

    `has_hunk` is asked about a hunk whose lines do not fit exactly, and answers None if it cannot tell.
    """
    shapes = [shape for shape in map(shape_of, hunks) if shape.blocks]
    names_mark = any(text.startswith(codecs.BOM_UTF8) for hunk in hunks for _, text in hunk.lines[:2])
    text = fork if names_mark else fork.removeprefix(codecs.BOM_UTF8)
    placer = _Placer(ForkLines(path, text), shapes, has_hunk)
    pieces = [piece for choice in choose(placer.fork, shapes) for piece in placer.pieces(choice)]

    regions: list[bytes | Conflict] = [fork[: len(fork) - len(text)]]
    results: list[HunkResult] = []
    done = 0
    for piece in sorted(pieces, key=lambda piece: (piece.start, piece.end)):
        if piece.start < done:
            message = _why_unplaced(piece.choice) if not piece.choice.site else "two hunks need the same lines"
            piece = placer.conflict(piece.choice, HunkSite(done, done), message)
        regions += [b"".join(placer.fork.lines[done : piece.start]), *piece.regions]
        results += piece.results
        done = piece.end
    regions.append(b"".join(placer.fork.lines[done:]))
    # A hunk of comments that finds no place is passed over, which is no sign that the fork has it.
    is_unseen = bool(shapes) and sum(piece.seen == _NOTHING_SEEN for piece in pieces) == len(shapes)
    is_unseen = is_unseen and all(result.note for result in results)
    return TextMerge(_with_line_breaks(regions, placer.ending), tuple(results), _NOTHING_SEEN if is_unseen else None)


class _Placer:
    def __init__(self, fork: ForkLines, shapes: list[Shape], has_hunk: Callable[[Hunk], bool | None]) -> None:
        self.fork, self.has_hunk = fork, has_hunk
        self.ending = line_ending(fork.data)
        self.removed = {loose(line) for shape in shapes for block in shape.blocks for line in block.removed}

    def pieces(self, choice: Choice) -> Iterator[_Replacement]:
        site = choice.site or self._first_of_alternatives(choice)
        is_certain = site is not None and site.is_exact and (site.is_present or not self._redefines(choice.shape))
        is_there = None if is_certain else self.has_hunk(choice.shape.hunk)
        if is_there or (site and site.is_exact and site.is_present):
            note = f"the fork has the hunk for line {choice.shape.hunk.old_start} already"
            result = HunkResult(path=self.fork.path, method="exact", rule=PRESENT, note=note)
            yield _Replacement(0, 0, (), choice, (result,))
        elif site is None:
            yield self.conflict(choice, self._likeliest_site(choice), _why_unplaced(choice))
        elif not site.is_exact:
            piece = self._merge(choice, site)
            seems_there = piece.seen and piece.seen.had_code and not piece.seen.lacked_code
            if is_there is False and seems_there and not any(isinstance(one, Conflict) for one in piece.regions):
                piece = self.conflict(choice, site, "the fork has this hunk's lines, but not as upstream has them")
            yield piece
        else:
            blocks = (block for block in choice.shape.blocks if not self._is_elsewhere(block))
            yield from (self._replace(choice, site, block) for block in blocks)

    def _redefines(self, shape: Shape) -> bool:
        """Whether a hunk adds a definition that the fork has too. Its context may fit again below that definition."""
        added = (line for block in shape.blocks if not block.removed for line in block.added)
        return any(_DEFINITION.match(line) and self.fork.count(line) for line in added)

    def _first_of_alternatives(self, choice: Choice) -> HunkSite | None:
        """If a hunk fits once in each definition of one function, the first takes it and the others follow later."""
        lexicon = lexicon_of(self.fork.path)
        if lexicon is None or not choice.sites:
            return None
        source = read_source(lexicon, self.fork.data)
        scopes = [source.scope_at(site.start + choice.shape.blocks[0].offset) for site in choice.sites]
        if scopes[0] is None or not scopes[0].is_function or len(set(scopes)) < len(scopes):
            return None
        return choice.sites[0] if set(scopes) <= set(alternatives(source, scopes[0])) else None

    def conflict(self, choice: Choice, site: HunkSite, message: str) -> _Replacement:
        shape = choice.shape
        first, last = shape.blocks[0], shape.blocks[-1]
        lines = shape.start + first.offset + 1, shape.start + last.offset + len(last.removed)
        conflict = Conflict(
            self.fork.path,
            message,
            definition=choice.scope.name if choice.scope.binds else None,
            base=b"".join(self._with_fork_endings(shape.old, shape, site)),
            upstream=b"".join(self._with_fork_endings(shape.new, shape, site)),
            fork=b"".join(self.fork.lines[site.start : site.end]),
            upstream_path=self.fork.path,
            base_lines=(max(min(lines), 1), max(lines[1], 1)),
        )
        return _Replacement(site.start, site.end, (conflict,), choice)

    def _likeliest_site(self, choice: Choice) -> HunkSite:
        if likely := choice.sites or (choice.guess and [choice.guess]):
            return min(likely, key=lambda site: abs(site.start - choice.shape.start))
        spans = choice.scope.spans
        start = spans[0][0] if choice.scope.binds and spans else choice.shape.start
        return HunkSite(min(start, len(self.fork.lines)), min(start + len(choice.shape.old), len(self.fork.lines)))

    def _is_elsewhere(self, block: ChangedLines) -> bool:
        """Whether the block only adds imports or whole definitions, which the fork has in another place."""
        filled = [index for index, line in enumerate(block.added) if line.strip()]
        if block.removed or not filled or not _STANDS_ALONE.match(block.added[filled[0]]):
            return False
        added = block.added[filled[0] : filled[-1] + 1]
        if added[-1].startswith(b"@") or bare(added[-1]).endswith((b"(", b":")) or loose(added[0]) in self.removed:
            return False
        ends = (start + len(added) for start in self.fork.find_run(added, self.fork.everywhere))
        is_definition = not added[0].startswith((b"import", b"from", b"#"))
        # An include may stand under a condition, so only one in the same list counts.
        if added[0].startswith(b"#") and b"\n#if" in self.fork.data:
            return False
        return any(not is_definition or self._ends_definition(end) for end in ends)

    def _ends_definition(self, position: int) -> bool:
        return not next((line for line in self.fork.lines[position : position + _NEARBY] if line.strip()), b"")[
            :1
        ].isspace()

    def _replace(self, choice: Choice, site: HunkSite, block: ChangedLines) -> _Replacement:
        start = site.start + block.offset
        end = start + len(block.removed)
        text = b"".join(self._with_fork_endings(block.added, choice.shape, site))
        if end == len(self.fork.lines) and block.removed and block.added and not self.fork.data.endswith(b"\n"):
            # The fork's own lack of a final newline stays, unless the hunk is about that.
            text = bare(text) if block.removed[-1].endswith(b"\n") else text
        return _Replacement(start, end, (text,), choice, (self._result(start, "exact", "lines"),))

    def _merge(self, choice: Choice, site: HunkSite) -> _Replacement:
        from backport.merge.text import merge_text

        shape = choice.shape
        base, upstream = (b"".join(self._with_fork_endings(side, shape, site)) for side in (shape.old, shape.new))
        window = b"".join(self.fork.lines[site.start : site.end])
        merged = merge_text(self.fork.path, base, upstream, window, is_excerpt=True)
        if merged.data is not None and (doubt := self._objection_from_nearby_lines(shape, site, merged.data)):
            return self.conflict(choice, site, doubt)
        regions = tuple(
            self._with_file_lines(part, shape, site) if isinstance(part, Conflict) else part for part in merged.regions
        )
        results = tuple(
            hunk
            if hunk.note
            else self._result(
                site.start + (hunk.line or 1) - 1, "resolved", "context" if hunk.method == "exact" else hunk.rule
            )
            for hunk in merged.hunks
        )
        return _Replacement(site.start, site.end, regions, choice, results, merged.seen)

    def _objection_from_nearby_lines(self, shape: Shape, site: HunkSite, merged: bytes) -> str | None:
        """Returns a reason to distrust a merge that saw only the site, if the lines just outside give one."""
        around = [(max(site.start - _NEARBY, 0), site.start), (site.end, site.end + _NEARBY)]
        before = {loose(line) for line in self.fork.lines[site.start : site.end]}
        after = {loose(line) for line in merged.split(b"\n")}
        for block in shape.blocks:
            added = [line for line in block.added if weight(line) and loose(line) in after - before]
            gone = [line for line in block.removed if weight(line) and loose(line) not in before]
            if self._all_near(added, around) and not any(loose(line) in self.removed for line in added):
                return "the fork has the lines that this hunk adds, in another place nearby"
            if not block.added and self._all_near(gone, around):
                return "the fork has moved the lines that this hunk removes"
        return None

    def _all_near(self, lines: list[bytes], spans: list[tuple[int, int]]) -> bool:
        found = all(next(self.fork.find(line, spans), None) is not None for line in lines)
        return found and sum(map(weight, lines)) >= FULL_WEIGHT // 2

    def _with_file_lines(self, conflict: Conflict, shape: Shape, site: HunkSite) -> Conflict:
        first, last = conflict.base_lines or (1, len(shape.old))
        definition = self._definition(site.start + min(shape.blocks[0].offset, site.end - site.start - 1))
        return replace(conflict, definition=definition, base_lines=(shape.start + first, shape.start + last))

    def _with_fork_endings(self, lines: list[bytes], shape: Shape, site: HunkSite) -> list[bytes]:
        """Returns lines with the fork's line endings, unless the hunk's old side has those already."""
        there = self.fork.lines[site.start : site.end]
        if shape.old and there == shape.old:
            return lines
        if site.is_exact and shape.only_endings and not shape.only_final_newline:
            return lines
        ending = line_ending(b"".join(there)) if len(there) > 1 else self.ending
        return [bare(line) + ending if line.endswith(b"\n") else line for line in lines]

    def _result(self, position: int, method: Method, rule: str) -> HunkResult:
        definition = self._definition(position)
        return HunkResult(path=self.fork.path, method=method, rule=rule, definition=definition, line=position + 1)

    def _definition(self, position: int) -> str | None:
        from backport.syntax.outline import definition_at

        return definition_at(self.fork.path, self.fork.data, position + 1)


def _why_unplaced(choice: Choice) -> str:
    shape, scope = choice.shape, choice.scope
    if choice.sites:
        lines = [str(site.start + shape.blocks[0].offset + 1) for site in choice.sites[:5]]
        return f"the hunk fits more than one place, near lines {', '.join(lines)}, and nothing says which is meant"
    if scope.binds and not scope.spans:
        return f"the hunk is for {scope.name}, which the fork does not have in this file"
    if not shape.old:
        return "the hunk has no context, and the file is not the one that its line numbers refer to"
    return f"the fork has no code like this hunk's in {scope.name if scope.binds else 'this file'}"


def _with_line_breaks(regions: list[bytes | Conflict], ending: bytes) -> Regions:
    """Returns the regions with a line ending after a line that was last in its file and no longer is."""
    filled = [region for region in regions if region != b""]
    return tuple(
        region + ending if isinstance(region, bytes) and region != codecs.BOM_UTF8 and region[-1:] != b"\n" else region
        for region in filled[:-1]
    ) + tuple(filled[-1:])
