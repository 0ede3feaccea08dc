"""Merges the content of one file, from whole images or from hunks, and checks that the fault is gone from all of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from backport.merge.definitions import carry_into_alternatives, has_namesakes, join_merges
from backport.merge.hidden import dead_code_conflict, hide_dead_code, restore_merge
from backport.merge.leftovers import find_leftover
from backport.merge.moves import suffixes_like
from backport.merge.sides import FileVersions
from backport.merge.text import merge_text
from backport.model.change import FileChange
from backport.model.outcome import Conflict, TextMerge
from backport.model.tree import SYMLINK, File, Tree
from backport.model.values import replace
from backport.result import HunkResult
from backport.syntax.lines import is_binary
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import lexicon_of


def merge_content(file: FileChange, path: str, current: File, tree: Tree) -> TextMerge:
    """`current` is the fork's file at `path`. The rest of the tree is searched for code that left the file."""
    if file.new == file.old and not file.hunks:
        return TextMerge((current.data,))
    if file.has_images and (
        current.mode == SYMLINK or any(map(is_binary, (file.old or b"", file.new or b"", current.data)))
    ):
        return _merge_whole_file(file, path, current)
    lexicon = lexicon_of(path)
    if lexicon is None or current.data in (file.old, file.new):
        return _merge_hunks_or_images(file, path, current.data, tree)
    fork = read_source(lexicon, current.data)
    visible = hide_dead_code(file, fork)
    merged = _merge_hunks_or_images(file, path, visible, tree)
    if merged.data is not None:
        merged = _checked(file, path, merged, read_source(lexicon, merged.data), visible, tree)
    merged = restore_merge(merged)
    if merged.data not in (None, fork.data) and (conflict := dead_code_conflict(path, file, fork, merged.data or b"")):
        return TextMerge((replace(conflict, fork=fork.data, base=fork.data, upstream=merged.data or b""),))
    return merged


def _merge_whole_file(file: FileChange, path: str, current: File) -> TextMerge:
    if current.data == file.new:
        return TextMerge((current.data,))
    if current.data == file.old:
        return TextMerge((file.new or b"",), (HunkResult(path=path, method="exact", rule="whole-file"),))
    return TextMerge((Conflict(path, "both sides changed a file that cannot be merged by lines"),))


def is_gone_from(tree: Tree, path: str, fork: bytes, word: bytes) -> bool:
    """Whether a word is neither in `fork`, the file at `path`, nor in any file of its language."""
    return word not in fork and not tree.search([word.decode(errors="replace")], suffixes_like(path))


def _merge_hunks_or_images(file: FileChange, path: str, fork: bytes, tree: Tree) -> TextMerge:
    if file.old is not None and file.new is not None:
        return merge_text(path, file.old, file.new, fork, partial(is_gone_from, tree, path, fork))
    from backport.merge.hunks.place import place_hunks
    from backport.merge.hunks.presence import HunkPresence

    if lexicon := lexicon_of(path):
        return place_hunks(path, file.hunks, fork, HunkPresence(file, lexicon, read_source(lexicon, fork), tree).has)
    return place_hunks(path, file.hunks, fork)


def _checked(file: FileChange, path: str, merged: TextMerge, result: Source, before: bytes, tree: Tree) -> TextMerge:
    """Returns the merge with the fix in each definition that needs it, or with a conflict at code that is left over."""
    for base, upstream in _images(file, result, before, tree):
        if has_namesakes(result):
            sides = FileVersions(base, upstream, result)
            merged = join_merges(merged, carry_into_alternatives(path, sides, knows_upstream=file.has_images))
            if merged.data is None:
                return merged
            result = read_source(result.lexicon, merged.data)
        if leftover := find_leftover(path, FileVersions(base, upstream, result), tree, file):
            return replace(merged, regions=leftover)
    return merged


def _images(file: FileChange, result: Source, before: bytes, tree: Tree) -> Iterator[tuple[Source, Source]]:
    """Yields the file before and after the fix: upstream's own, or else the fork's around each hunk.

    Hunks that were carried need no second look in a file without namesakes, since their old lines were in place.
    """
    lexicon = result.lexicon
    if file.old is not None and file.new is not None:
        yield read_source(lexicon, file.old), read_source(lexicon, file.new)
    elif result.data == before or has_namesakes(result):
        from backport.merge.hunks.presence import HunkPresence

        yield from HunkPresence(file, lexicon, result, tree).images()
