"""Three-way merge of one file's text."""

from __future__ import annotations

from collections.abc import Callable

from backport.merge.code import Stretch, merge_code
from backport.merge.lines import line_verdicts
from backport.merge.outcome import Conflict, TextMerge
from backport.merge.sequences import joined
from backport.merge.sides import Sides
from backport.result import HunkResult
from backport.syntax.lines import split_lines
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of


def merge_text(path: str, base: bytes, upstream: bytes, fork: bytes, is_gone: Callable[[bytes], bool] = lambda word: True) -> TextMerge:
    """Carry the change from `base` to `upstream` into `fork`."""
    old, new, own = map(split_lines, (base, upstream, fork))
    by_lines = line_verdicts(old, new, own)
    lexicon = lexicon_of(path)
    if lexicon:
        sides, stretches = merge_code(Sides(*(read_source(lexicon, x) for x in (base, upstream, fork))), by_lines, is_gone)
    else:
        stretches = [Stretch([one], [], [one]) for one in by_lines]
    items, hunks = [], []
    for stretch in stretches:
        stuck = [one for one in stretch.chosen if one.obstacle]
        name = lambda v: sides.base.definition_at(v.lines.start) if lexicon else None
        if stuck:
            ls = stretch.by_lines or stretch.chosen
            lines = joined(ls[0].lines, ls[-1].lines)
            place = ls[0].place[0], ls[-1].place[1]
            items.append((*place, Conflict(path, stuck[0].obstacle.message, stuck[0].obstacle.kind, name(stuck[0]), b"".join(old[lines.start:lines.end]), b"".join(new[lines.new_start:lines.new_end]), b"".join(own[slice(*place)]), path, (stuck[0].lines.start + 1, max(stuck[0].lines.end, stuck[0].lines.start + 1)))))
            continue
        for one in stretch.chosen:
            if one.splices:
                items += one.splices
                hunks.append(HunkResult(path=path, method="exact" if one.rule == "lines" else "resolved", rule=one.rule, definition=name(one), line=one.splices[0].start + 1))
    regions, done = [], 0
    for start, end, text in sorted(items, key=lambda item: item[:2]):
        if start < done:
            regions.append(Conflict(path, "overlap"))
        regions += [b"".join(own[done:start]), text]
        done = max(done, end)
    return TextMerge((*regions, b"".join(own[done:])), tuple(hunks))
