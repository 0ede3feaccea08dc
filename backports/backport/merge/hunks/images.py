"""Gives a hunk whole files to be merged with, by finding its words in the fork and setting its two sides in there.

Words survive a formatter, which lines do not. The merge of whole files then judges the hunk as it judges a commit.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from backport.merge.hunks.text import Span
from backport.merge.layout import Margin, indent_of
from backport.model.change import Hunk
from backport.syntax.kept import kept_with_the_parse
from backport.syntax.sequences import diff
from backport.syntax.source import Source, read_source

_WORD = re.compile(rb"[\w\x80-\xff]+")
_MOST_PLACES = 6
_MOST_JOINTS = 16
# A pair of words that stands in more places than this says nothing about any of them.
_COMMON = 60


class _Word(NamedTuple):
    text: bytes
    line: int
    column: int


class Match(Struct, frozen=True):
    """A place in the fork that has the words of a hunk's old or new side, in order.

    `likeness` is the share of that side which is there. `pairs` are the shared words, in the hunk and in the fork.
    """

    likeness: float
    pairs: list[tuple[_Word, _Word]]

    @property
    def lines(self) -> range:
        return range(self.pairs[0][1].line, self.pairs[-1][1].line + 1)


def _words(lines: Sequence[bytes]) -> list[_Word]:
    return [
        _Word(found[0], number, found.start()) for number, line in enumerate(lines) for found in _WORD.finditer(line)
    ]


@kept_with_the_parse
def _index(fork: Source) -> tuple[list[_Word], dict[tuple[bytes, bytes], list[int]]]:
    """Returns the words of the fork's code, and where each pair of neighbours stands among them."""
    words = _words(fork.code.split(b"\n"))
    places = defaultdict(list)
    for position, (word, following) in enumerate(itertools.pairwise(words)):
        places[word.text, following.text].append(position)
    return words, places


def find_matches(hunk: Hunk, fork: Source, spans: Sequence[Span] | None = None) -> list[Match]:
    """Returns the separate places that resemble the hunk, the most alike first. `spans` confines them to some lines."""
    uncommented = [fork.lexicon.masks(line)[0] for _, line in hunk.lines]
    found: list[Match] = []
    for left_out in "-+":
        side = [b"" if tag == left_out else line for (tag, _), line in zip(hunk.lines, uncommented, strict=True)]
        found += _matches_of_side(_words(side), fork, spans)
    separate: list[Match] = []
    for match in sorted(found, key=lambda match: -match.likeness * (1 + len(match.pairs) / 1e6)):
        if not any(2 * len(set(match.lines) & set(other.lines)) > len(match.lines) for other in separate):
            separate.append(match)
    return separate


def _matches_of_side(wanted: list[_Word], fork: Source, spans: Sequence[Span] | None) -> Iterator[Match]:
    """Each pair of words votes for where the side would start. The likeliest starts are compared word by word."""
    words, places = _index(fork)
    votes: Counter[int] = Counter()
    for offset, (word, following) in enumerate(itertools.pairwise(wanted)):
        positions = places.get((word.text, following.text), [])
        if spans is not None:
            positions = [at for at in positions if any(first <= words[at].line < last for first, last in spans)]
        votes.update(at - offset for at in positions if len(positions) <= _COMMON)
    starts: list[int] = []
    for start, _ in votes.most_common():
        if len(starts) < _MOST_PLACES and all(2 * abs(start - other) > len(wanted) for other in starts):
            starts.append(start)
    for start in starts:
        # A narrow window keeps a twin next door out, and a wide one spans code that the fork put in between.
        windows = (words[max(start - slack, 0) : start + len(wanted) + slack] for slack in (2, 8 + len(wanted) // 2))
        narrow, wide = (_shared_words(wanted, window) for window in windows)
        if pairs := wide if len(wide) > len(narrow) + 1 else narrow:
            yield Match(len(pairs) / len(wanted), pairs)


def _shared_words(wanted: list[_Word], window: list[_Word]) -> list[tuple[_Word, _Word]]:
    edits = diff([word.text for word in wanted], [word.text for word in window])
    gone = {index for edit in edits for index in range(edit.start, edit.end)}
    new = {index for edit in edits for index in range(edit.new_start, edit.new_end)}
    left = (word for index, word in enumerate(wanted) if index not in gone)
    return list(zip(left, (word for index, word in enumerate(window) if index not in new), strict=True))


def whole_files(hunk: Hunk, fork: Source, match: Match) -> tuple[bytes, bytes] | None:
    """Returns the fork with the hunk's old side, and with its new side, in place of the matched lines.

    Returns None if no way of joining the two texts leaves brackets and blocks whole.
    """
    margin = _margin(hunk, fork, match)
    indented = (margin.convert(indent_of(line)) + line.lstrip(b" \t") for _, line in hunk.lines)
    lines = [line.rstrip(b"\r\n") + b"\n" if line.strip() else b"\n" for line in indented]
    starts = [0, *itertools.accumulate(map(len, lines))]
    changed = [number for number, (tag, _) in enumerate(hunk.lines) if tag != " "]

    def joints(context: range, pairs: list[tuple[_Word, _Word]]) -> list[tuple[int, int]]:
        """Returns offsets in the hunk and in the fork at which one text can take over from the other."""
        at_lines, at_words = [], []
        for theirs, ours in (pair for pair in pairs if pair[0].line in context):
            column = theirs.column + len(indent_of(lines[theirs.line])) - len(indent_of(hunk.lines[theirs.line][1]))
            before, own_before = lines[theirs.line][:column], fork.lines[ours.line][: ours.column]
            if not before.strip() and before == own_before:
                at_lines.append((starts[theirs.line], fork.offsets[ours.line]))
            elif before.strip() or not _starts_statement(fork, ours) or not fork.lexicon.indented:
                at_words.append((starts[theirs.line] + column, fork.offsets[ours.line] + ours.column))
        return at_lines[:2] + at_words[:2]

    # Where the fork has none of the context, the context goes in whole, or as much of it as fits together.
    first, last = (fork.span(fork.at_line(line)) for line in (match.lines[0], match.lines[-1]))
    tops = joints(range(changed[0]), match.pairs) + [(starts[at], first.start) for at in range(changed[0] + 1)]
    bottoms = joints(range(changed[-1] + 1, len(lines)), match.pairs[::-1])
    bottoms += [(starts[at + 1], last.stop) for at in reversed(range(changed[-1], len(lines)))]
    for upper, lower in sorted(itertools.product(range(len(tops)), range(len(bottoms))), key=sum)[:_MOST_JOINTS]:
        (top, own_top), (bottom, own_bottom) = tops[upper], bottoms[lower]
        cut = [line[max(top - start, 0) : max(bottom - start, 0)] for line, start in zip(lines, starts, strict=False)]
        sides = ([line for line, (tag, _) in zip(cut, hunk.lines, strict=True) if tag != other] for other in "+-")
        old, new = (b"".join([fork.data[:own_top], *side, fork.data[own_bottom:]]) for side in sides)
        if not fork.is_sound or all(read_source(fork.lexicon, image).is_sound for image in (old, new)):
            return old, new
    return None


def _starts_statement(fork: Source, word: _Word) -> bool:
    is_first_in_line = word.column == len(indent_of(fork.lines[word.line]))
    return is_first_in_line and fork.statements[fork.at_line(word.line)].first == word.line


def _margin(hunk: Hunk, fork: Source, match: Match) -> Margin:
    """Returns the change of indentation that explains most of the statements that the hunk and the fork share."""
    indents = [
        (indent_of(hunk.lines[theirs.line][1]), indent_of(fork.lines[ours.line]), hunk.lines[theirs.line][0] == " ")
        for theirs, ours in match.pairs
        if _starts_statement(fork, ours)
    ]
    # Only context sets the depth, so that the fix's own lines cannot pass in a deeper block.
    origins = [(theirs, ours) for theirs, ours, is_context in indents if is_context]
    units = dict.fromkeys([fork.indent_unit, b"    ", b"  ", b"\t"])
    margins = [Margin(*origin, unit, fork.indent_unit) for origin in origins or [(b"", b"")] for unit in units]
    return max(margins, key=lambda margin: sum(margin.convert(theirs) == ours for theirs, ours, _ in indents))
