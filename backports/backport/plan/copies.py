"""Finds the fork's own copies of the functions that a fix repairs, such as `foo_sm70`, and carries the fix into them.

A faulty copy is much like the repaired function, still has some of the fix's old lines, and is not upstream's too.
"""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from backport.errors import BackportError
from backport.merge.moves import suffixes_like
from backport.merge.needs import with_needed_imports
from backport.merge.pairing import similarity
from backport.merge.sides import Sides
from backport.merge.text import merge_text
from backport.model.change import Change
from backport.model.outcome import Conflict, Merged, TextMerge
from backport.model.roles import is_product
from backport.model.tree import STATE_FOLDER, SYMLINK, File, Tree
from backport.plan.functions import Function, functions_of
from backport.plan.repairs import Repair, find_repairs
from backport.result import FaultyCopy, HunkResult
from backport.syntax.lines import line_ending
from backport.syntax.splices import Splice, spliced

# The share of tokens that a copy has in common with the original. A name that tells of the original lowers the bar.
_LIKENESS = 0.7
_LIKENESS_IF_NAMED_AFTER = 0.55
# Functions this short are often alike by chance, so a copy must be named after the original or equal it.
_SHORT_TOKENS = 50
# A function of fewer lines, such as a getter, is no copy of anything unless it is named after the original.
_FEWEST_LINES = 4


@dataclass(frozen=True, eq=False)
class _Copy:
    function: Function
    repair: Repair
    likeness: float

    def as_result(self, fixed: bool = False) -> FaultyCopy:
        own, original = self.function, self.repair.before
        return FaultyCopy(path=own.path, definition=own.name, line=own.line, copy_of=original.name, fixed=fixed)


def find_faulty_copies(changes: Sequence[Change], tree: Tree) -> list[FaultyCopy]:
    """The copies in order of path and line. `changes` are in the fork's paths, and `tree` has them in it."""
    return [copy.as_result() for copy in _find(changes, tree)]


def fix_faulty_copies(changes: Sequence[Change], tree: Tree) -> tuple[Merged, list[FaultyCopy]]:
    """Carries the fix into each copy. A copy that cannot take it stays as it is, has a conflict, and is not `fixed`."""
    merged, results = Merged(), []
    for path, group in itertools.groupby(_find(changes, tree), key=lambda copy: copy.function.path):
        fixed: dict[_Copy, bytes] = {}
        for copy in group:
            outcome = _repaired_text(copy)
            if isinstance(outcome, Conflict):
                merged.conflicts.append(outcome)
            else:
                fixed[copy] = outcome
            results.append(copy.as_result(fixed=copy in fixed))
        if fixed and (file := tree.read(path)):
            data, hunks = _repaired_file(path, file.data, fixed)
            merged.files[path] = File(data, file.mode)
            merged.hunks += hunks
    return merged, results


def _find(changes: Sequence[Change], tree: Tree) -> list[_Copy]:
    """A copy of several repaired functions counts as a copy of the one that it is most like."""
    repairs_by_path: dict[str, list[Repair]] = {}
    for repair in find_repairs(changes, tree):
        for path in _files_that_may_hold_a_copy(repair, tree):
            repairs_by_path.setdefault(path, []).append(repair)
    copies = []
    for path, repairs in sorted(repairs_by_path.items()):
        file = tree.read(path)
        functions = functions_of(path, file.data) if file else []
        for function in functions:
            matches = [copy for repair in repairs if (copy := _as_faulty_copy(function, repair))]
            best = max(matches, key=lambda copy: copy.likeness, default=None)
            if best and not _is_upstreams(best, functions, changes):
                copies.append(best)
    return copies


def _files_that_may_hold_a_copy(repair: Repair, tree: Tree) -> Iterator[str]:
    """Searches for a few long words, which are the likeliest to be rare, and reads no file's structure."""
    original = repair.before
    shared = original.words - original.variables
    old_words = [original.words.intersection(old.tokens) for old in repair.old_lines]
    wanted = {_longest(words & shared or shared or words) for words in old_words} | {_longest(shared)}
    search = {word.decode(errors="replace") for word in wanted if word} | {original.scope.short_name.strip("_")}
    for path in tree.search(sorted(search), suffixes_like(original.path)):
        file = tree.read(path) if is_product(path) and not path.startswith(f"{STATE_FOLDER}/") else None
        if file and file.mode != SYMLINK and _may_hold_a_copy(file.data, repair):
            yield path


def _longest(words: frozenset[bytes]) -> bytes:
    return max(sorted(words), key=len, default=b"")


def _may_hold_a_copy(text: bytes, repair: Repair) -> bool:
    """Whether the text has the words of some old lines, and half of the function's. Variables may be renamed."""
    shared = repair.before.words - repair.before.variables
    if not any(all(word in text for word in shared.intersection(old.tokens)) for old in repair.old_lines):
        return False
    return 2 * sum(word in text for word in shared) >= len(shared)


def _as_faulty_copy(function: Function, repair: Repair) -> _Copy | None:
    original = repair.before
    if not _may_hold_a_copy(function.text, repair):
        return None
    tokens = function.tokens_in_names_of(original)
    if not repair.is_lacking_in(tokens):
        return None
    likeness = similarity(original.tokens, tokens)
    if function.is_named_after(original):
        is_copy = likeness >= _LIKENESS_IF_NAMED_AFTER
    elif len(original.tokens) < _SHORT_TOKENS:
        is_copy = function.tokens == original.tokens and len(original.lines) >= _FEWEST_LINES
    else:
        is_copy = likeness >= _LIKENESS
    return _Copy(function, repair, likeness) if is_copy else None


def _is_upstreams(copy: _Copy, neighbours: list[Function], changes: Sequence[Change]) -> bool:
    """Whether upstream has this function too. `neighbours` are all the functions of the copy's file."""
    function = copy.function
    for path, data in _upstream_files_like(function.path, changes):
        theirs = [one for one in functions_of(path, data) if one.name == function.name]
        if path == function.path:
            has_added_namesake = sum(one.name == function.name for one in neighbours) > len(theirs)
            return not has_added_namesake or any(one.tokens == function.tokens for one in theirs)
        if any(copy.repair.is_lacking_in(one.tokens_in_names_of(copy.repair.before)) for one in theirs):
            return True
    return False


def _upstream_files_like(path: str, changes: Sequence[Change]) -> Iterator[tuple[str, bytes]]:
    """Upstream's fixed file at this path, or else its files of this name, since a fork may lay out its folders anew."""
    edits = [file for change in changes for file in change.files if file.new_path == path]
    upstream = changes[-1].tree
    if edits and edits[-1].new is not None:
        yield path, edits[-1].new
    elif upstream is not None:
        paths, name = upstream.paths(), posixpath.basename(path)
        for theirs in [path] if path in paths else [one for one in paths if posixpath.basename(one) == name]:
            try:
                file = upstream.read(theirs)
            except BackportError:  # The clone lacks the content, so the copy is named in case it is the fork's own.
                continue
            if file:
                yield theirs, file.data


def _repaired_text(copy: _Copy) -> bytes | Conflict:
    """The copy with the repair. The merge sees only the three functions, so it cannot land anywhere else."""
    function, repair = copy.function, copy.repair
    before, after = (_under_name_of(function, one) for one in (repair.before, repair.after))
    merged = merge_text(function.path, before, after, function.text, is_gone=lambda word: False)
    fixed = functions_of(function.path, merged.data or b"")
    if merged.data and len(fixed) == 1 and not repair.is_lacking_in(fixed[0].tokens_in_names_of(repair.before)):
        return merged.data
    cause = merged.conflicts[0] if merged.conflicts else Conflict(function.path, "the merge leaves its old lines there")
    message = f"{function.name}, a copy of {repair.before.name}, cannot take the fix: {cause.message}"
    return replace(cause, message=message, kind="copy", definition=function.name, upstream_path=None, base_lines=None)


def _under_name_of(copy: Function, original: Function) -> bytes:
    heading = original.source.span(original.scope.head).start - original.span.start
    name = re.compile(rb"\b%b\b(?=\s*[(<\[])" % re.escape(original.scope.short_name.encode()))
    return original.text[:heading] + name.sub(copy.scope.short_name.encode(), original.text[heading:], count=1)


def _repaired_file(path: str, data: bytes, fixed: dict[_Copy, bytes]) -> tuple[bytes, list[HunkResult]]:
    """The file with the new text of these copies, and with the imports that their new lines need."""
    data = spliced(data, [Splice(copy.function.span.start, copy.function.span.stop, fixed[copy]) for copy in fixed])
    hunks = []
    for copy in fixed:
        own, repair = copy.function, copy.repair
        sides = Sides(repair.before.source, repair.after.source, own.source)
        imported = with_needed_imports(sides, path, TextMerge((data,)))
        hunks += [HunkResult(path=path, method="resolved", rule="copy", definition=own.name, line=own.line)]
        hunks += imported.hunks
        if imported.hunks and imported.data:
            data = re.sub(rb"\r?\n", line_ending(data), imported.data)
    return data, hunks
