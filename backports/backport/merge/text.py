"""Three-way merge of one file's text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from backport.merge.code import merge_code
from backport.merge.hunk_outcomes import Stretch
from backport.merge.lines import line_verdicts
from backport.merge.needs import with_needed_imports
from backport.merge.regions import Layout
from backport.merge.sides import Sides
from backport.model.outcome import Conflict, TextMerge
from backport.syntax.lines import split_lines
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of

IsGone = Callable[[bytes], bool]
_TELLING = 16


def merge_text(path: str, base: bytes, upstream: bytes, fork: bytes, is_gone: IsGone | None = None) -> TextMerge:
    """Carry the change from `base` to `upstream` into `fork`.

    `is_gone` tells whether a word is nowhere in the fork's tree. Without it, this file is taken for the tree.
    """
    texts = [base, upstream, fork]
    old, new, own = map(_ending, texts)
    ending = b"\n"
    if own and None not in (old, new) and (old == new or not old):
        texts, ending = [text.replace(b"\r\n", b"\n") for text in texts], own
    open_ended = [bool(text) and not text.endswith(b"\n") for text in texts]
    if open_ended[0] != open_ended[1]:
        open_ended = [False] * 3  # The final line break is part of upstream's change.
    closed = [text + b"\n" * is_open for text, is_open in zip(texts, open_ended, strict=True)]
    merged = _merge(path, closed[0], closed[1], closed[2], is_gone or (lambda word: word not in fork))
    return _restored(merged, ending, open_ended)


def _ending(text: bytes) -> bytes | None:
    """What every line ends in: empty if there is no line break, and None if they are mixed."""
    breaks, returns = text.count(b"\n"), text.count(b"\r\n")
    return b"" if not breaks else b"\n" if not returns else b"\r\n" if returns == breaks else None


def _merge(path: str, base: bytes, upstream: bytes, fork: bytes, is_gone: IsGone) -> TextMerge:
    old, new, own = map(split_lines, (base, upstream, fork))
    by_lines = line_verdicts(old, new, own)
    lexicon = lexicon_of(path)
    if lexicon is None:
        return Layout(path, old, new, own, lambda line: None).merged([Stretch([one], [one]) for one in by_lines])
    sources = [read_source(lexicon, text) for text in (base, upstream, fork)]
    layout = Layout(path, old, new, own, sources[0].definition_at)
    sides, stretches = merge_code(sources[0], sources[1], sources[2], by_lines, is_gone)
    merged = layout.merged(stretches)
    if merged.data is None or merged.data == fork:
        return merged
    if any(hunk.method == "resolved" for hunk in merged.hunks) and (flaw := _flaw(sides, merged.data)):
        return layout.merged([stretch.without_judgement(flaw) for stretch in stretches])
    return with_needed_imports(sides, path, merged)


def _flaw(sides: Sides, data: bytes) -> str | None:
    """What no true merge does, whichever rules made it."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    result = read_source(fork.lexicon, data)
    if upstream.is_sound and fork.is_sound and not result.is_sound:
        return "the merged blocks would not fit together"
    for sketch, count in upstream.counts.items():
        most = max(count, fork.counts[sketch] + max(count - base.counts[sketch], 0))
        if result.counts[sketch] > most and len(sketch) > _TELLING and b"\0" not in sketch:
            return "the merge would repeat lines that the fork has"
    return None


def _restored(merged: TextMerge, ending: bytes, open_ended: list[bool]) -> TextMerge:
    """With the fork's line endings, and without a final one if the fork had none."""

    def restore(text: bytes, is_open: bool) -> bytes:
        return (text.removesuffix(b"\n") if is_open else text).replace(b"\n", ending)

    old, new, own = open_ended
    regions = [region for region in merged.regions if region]
    for index, region in enumerate(regions):
        last = index == len(regions) - 1
        if isinstance(region, Conflict):
            regions[index] = replace(
                region,
                base=restore(region.base, last and old),
                upstream=restore(region.upstream, last and new),
                fork=restore(region.fork, last and own),
            )
        else:
            regions[index] = restore(region, last and own)
    return replace(merged, regions=tuple(regions))
