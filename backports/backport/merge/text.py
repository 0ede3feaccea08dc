"""Three-way merge of one file's text: by statements, by lines within blocks, or by lines alone."""

from __future__ import annotations

import codecs
from collections.abc import Callable

from backport.merge.code import merge_code
from backport.merge.hunk_outcomes import HunkGroup
from backport.merge.lines import line_outcomes
from backport.merge.needs import with_needed_imports
from backport.merge.regions import Layout
from backport.merge.sides import FileVersions
from backport.model.outcome import Conflict, TextMerge
from backport.model.values import replace
from backport.syntax.lines import split_lines
from backport.syntax.source import read_source
from backport.syntax.tokens import Lexicon, lexicon_of

IsGone = Callable[[bytes], bool]
# A statement of at most this many characters repeats by chance.
_SHORT_STATEMENT = 16


def merge_text(
    path: str, base: bytes, upstream: bytes, fork: bytes, is_gone: IsGone | None = None, *, is_excerpt: bool = False
) -> TextMerge:
    """Carries the change from `base` to `upstream` into `fork`, which keeps its line endings and byte-order mark.

    `is_gone` tells whether a word is nowhere in the fork's tree. Without it, this file is taken for the tree.
    `is_excerpt` says that the texts are not whole files, but a patch's hunk and the lines that were chosen for it.
    """
    texts = [base, upstream, fork]
    mark = b""
    if base.startswith(codecs.BOM_UTF8) == upstream.startswith(codecs.BOM_UTF8):
        mark = codecs.BOM_UTF8 if fork.startswith(codecs.BOM_UTF8) else b""
        texts = [text.removeprefix(codecs.BOM_UTF8) for text in texts]
    base_ending, upstream_ending, fork_ending = map(_uniform_ending, texts)
    ending = b"\n"
    if fork_ending and None not in (base_ending, upstream_ending) and base_ending in (upstream_ending, b""):
        texts, ending = [text.replace(b"\r\n", b"\n") for text in texts], fork_ending
    lacks_last_break = [bool(text) and not text.endswith(b"\n") for text in texts]
    if lacks_last_break[0] != lacks_last_break[1]:
        lacks_last_break = [False] * 3  # The final line break is part of upstream's change.
    old, new, own = (text + b"\n" * lacks for text, lacks in zip(texts, lacks_last_break, strict=True))

    if lexicon := lexicon_of(path):
        merged = _merge_statements(path, lexicon, old, new, own, is_gone or (lambda word: word not in fork))
    else:
        merged = _merge_other_text(path, old, new, own, max(map(len, texts)), is_excerpt)
    return _with_mark(_with_endings(merged, ending, lacks_last_break), mark)


def _uniform_ending(text: bytes) -> bytes | None:
    """What every line ends in: empty if there is no line break, and None if they are mixed."""
    breaks, returns = text.count(b"\n"), text.count(b"\r\n")
    return b"" if not breaks else b"\n" if not returns else b"\r\n" if returns == breaks else None


def _merge_other_text(path: str, base: bytes, upstream: bytes, fork: bytes, size: int, is_excerpt: bool) -> TextMerge:
    from backport.merge.blocks.merge import merge_blocks
    from backport.syntax.blocks.languages import block_language_of
    from backport.syntax.blocks.outline import LARGEST_FILE

    if (language := block_language_of(path)) and size <= LARGEST_FILE:
        return merge_blocks(language, path, base, upstream, fork, is_excerpt=is_excerpt)
    return _merge_plain_lines(path, base, upstream, fork)


def _merge_plain_lines(path: str, base: bytes, upstream: bytes, fork: bytes) -> TextMerge:
    old, new, own = map(split_lines, (base, upstream, fork))
    stretches = [HunkGroup([outcome], [outcome]) for outcome in line_outcomes(old, new, own)]
    return Layout(path, old, new, own, lambda line: None).merged(stretches)


def _merge_statements(
    path: str, lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes, is_gone: IsGone
) -> TextMerge:
    old, new, own = (read_source(lexicon, text) for text in (base, upstream, fork))
    layout = Layout(path, old.lines, new.lines, own.lines, old.definition_at)
    sides, stretches = merge_code(old, new, own, line_outcomes(old.lines, new.lines, own.lines), is_gone)
    merged = layout.merged(stretches)
    if merged.data is None or merged.data == fork:
        return merged
    if any(hunk.method == "resolved" for hunk in merged.hunks) and (flaw := _find_flaw(sides, merged.data)):
        return layout.merged([stretch.without_judgement(flaw) for stretch in stretches])
    return with_needed_imports(sides, path, merged)


def _find_flaw(sides: FileVersions, data: bytes) -> str | None:
    """The reason to reject a merged text whichever rules made it: its blocks are broken, or it repeats a statement."""
    base, upstream, fork = sides.base, sides.upstream, sides.fork
    result = read_source(fork.lexicon, data)
    if upstream.is_sound and fork.is_sound and not result.is_sound:
        return "the merged blocks would not fit together"
    for sketch, count in upstream.counts.items():
        most = max(count, fork.counts[sketch] + max(count - base.counts[sketch], 0))
        if result.counts[sketch] > most and len(sketch) > _SHORT_STATEMENT and b"\0" not in sketch:
            return "the merge would repeat lines that the fork has"
    return None


def _with_endings(merged: TextMerge, ending: bytes, lacks_last_break: list[bool]) -> TextMerge:
    """The merge with the fork's line endings, and without a final one on each side that had none."""

    def restore(text: bytes, drop_last_break: bool) -> bytes:
        return (text.removesuffix(b"\n") if drop_last_break else text).replace(b"\n", ending)

    base_lacks, upstream_lacks, fork_lacks = lacks_last_break
    regions = [region for region in merged.regions if region]
    for index, region in enumerate(regions):
        is_last = index == len(regions) - 1
        if isinstance(region, Conflict):
            regions[index] = replace(
                region,
                base=restore(region.base, is_last and base_lacks),
                upstream=restore(region.upstream, is_last and upstream_lacks),
                fork=restore(region.fork, is_last and fork_lacks),
            )
        else:
            regions[index] = restore(region, is_last and fork_lacks)
    return replace(merged, regions=tuple(regions))


def _with_mark(merged: TextMerge, mark: bytes) -> TextMerge:
    """The merge with the fork's byte-order mark. In a conflict at the top, every side gets it."""
    if not mark:
        return merged
    first, *rest = merged.regions or (b"",)
    if isinstance(first, Conflict):
        first = replace(first, base=mark + first.base, upstream=mark + first.upstream, fork=mark + first.fork)
    else:
        first = mark + first
    return replace(merged, regions=(first, *rest))
