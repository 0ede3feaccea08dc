"""The functions that a fix repairs, and the old lines by which a function that lacks the repair is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from backport.merge.files import merge_change
from backport.model.change import Change, FileChange
from backport.model.reverse import reverse
from backport.model.roles import is_product
from backport.model.tree import Overlay, Tree
from backport.model.values import replace
from backport.plan.functions import MARKERS, FunctionText, Tokens, count_runs, functions_of, joined
from backport.syntax.sequences import diff
from backport.syntax.tokens import lexicon_of

# Removed lines with fewer tokens, such as `return None`, are looked for together with the lines around them.
_FEWEST_TOKENS = 5


class OldLines(Struct, frozen=True):
    """Tokens that the fix replaces or, where it only adds lines, the lines that it adds them between."""

    tokens: Tokens
    added: Tokens


class Repair(Struct, frozen=True):
    """One function before and after the fix."""

    before: FunctionText
    after: FunctionText
    old_lines: tuple[OldLines, ...]

    def is_lacking_in(self, tokens: Tokens) -> bool:
        """Whether these tokens have some of the old lines, and not the lines that the fix writes there."""
        return any(
            count_runs(old.tokens, tokens) > count_runs(old.tokens, self.after.tokens)
            and not (old.added and count_runs(old.added, tokens) > count_runs(old.added, self.before.tokens))
            for old in self.old_lines
        )


def find_repairs(changes: Sequence[Change], tree: Tree) -> list[Repair]:
    """The functions of product code whose code the changes edit. `tree` has the changes in it."""
    repairs = []
    for path, old, new in _images(changes, tree):
        for before, after in _versions(functions_of(path, old), functions_of(path, new)):
            if before.text != after.text and (old_lines := tuple(_old_lines(before, after))):
                repairs.append(Repair(before, after, old_lines))
    return repairs


def _edits_product_code(file: FileChange) -> bool:
    return bool(file.old_path and file.new_path and is_product(file.path) and lexicon_of(file.path))


def _images(changes: Sequence[Change], tree: Tree) -> Iterator[tuple[str, bytes, bytes]]:
    """Each file's path, and its text before and after the whole fix.

    Where a patch has only hunks, or several commits edit a file, the text before is the tree's with the fix taken out.
    """
    edits = Counter(file.path for change in changes for file in change.files)
    without_fix = tree
    undone: dict[str, None] = {}
    for change in reversed(changes):
        for file in filter(_edits_product_code, change.files):
            if file.old is not None and file.new is not None and edits[file.path] == 1:
                yield file.path, file.old, file.new
            else:
                in_place = Change((replace(file, old_path=file.new_path, is_copy=False),))
                files = merge_change(reverse(in_place), without_fix).files
                without_fix = Overlay(without_fix, files)
                undone |= dict.fromkeys(files)
    for path in undone:
        if (old := without_fix.read(path)) and (new := tree.read(path)):
            yield path, old.data, new.data


def _versions(old: list[FunctionText], new: list[FunctionText]) -> Iterator[tuple[FunctionText, FunctionText]]:
    """Pairs functions by name, and overloads by their order. A name that gains or loses an overload is left out."""
    named: dict[str, tuple[list[FunctionText], list[FunctionText]]] = {}
    for side, functions in enumerate((old, new)):
        for function in functions:
            named.setdefault(function.name, ([], []))[side].append(function)
    for before, after in named.values():
        if len(before) == len(after):
            yield from zip(before, after, strict=True)


def _old_lines(before: FunctionText, after: FunctionText) -> Iterator[OldLines]:
    for edit in diff(before.lines, after.lines):
        removed, added = joined(before.lines[edit.start : edit.end]), joined(after.lines[edit.new_start : edit.new_end])
        if not _is_distinctive(removed):
            removed = _with_neighbours(before.lines, edit.start, edit.end)
        # Lines that were only moved or laid out anew are still there afterwards.
        if count_runs(removed, before.tokens) > count_runs(removed, after.tokens):
            yield OldLines(removed, added)


def _is_distinctive(tokens: Tokens) -> bool:
    return sum(token not in MARKERS for token in tokens) >= _FEWEST_TOKENS


def _with_neighbours(lines: list[Tokens], start: int, end: int) -> Tokens:
    """These lines with one more on each side, and with further lines above until they are distinctive."""
    first = max(start - 1, 0)
    while first and not _is_distinctive(joined(lines[first : end + 1])):
        first -= 1
    return joined(lines[first : end + 1])
