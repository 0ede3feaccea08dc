"""Finds the fork's own copies of the functions that a fix repairs, such as `foo_sm70`, and carries the fix into them.

A faulty copy is much like the repaired function, still has some of the fix's old lines, and is not upstream's too.
"""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from backport.check.context import content
from backport.merge.needs import with_needed_imports
from backport.merge.pairing import similarity
from backport.merge.sides import FileVersions
from backport.merge.text import merge_text
from backport.model.change import Change
from backport.model.outcome import Conflict, Merged, TextMerge
from backport.model.tree import File, Tree
from backport.model.values import replace
from backport.plan.copy_search import CopySearch
from backport.plan.functions import FunctionText, body_statements, functions_of
from backport.plan.repairs import Repair, find_repairs
from backport.result import FaultyCopy, HunkResult
from backport.syntax.lines import line_ending
from backport.syntax.splices import Splice, spliced

# The share of tokens that a copy has in common with the original. A name that tells of the original lowers the bar.
_LIKENESS = 0.7
_LIKENESS_IF_NAMED_AFTER = 0.55
# Without such a name, this share of the body's statements must be equal too, since long signatures all look alike.
_EQUAL_STATEMENTS = 0.5
# Shorter functions are often alike by chance, so without such a name they must be equal.
_FEWEST_STATEMENTS = 4


class _Copy(Struct, frozen=True, eq=False):
    function: FunctionText
    repair: Repair
    likeness: float

    def as_result(self, fixed: bool = False) -> FaultyCopy:
        own, original = self.function, self.repair.before
        return FaultyCopy(path=own.path, definition=own.name, line=own.line, copy_of=original.name, fixed=fixed)


def find_faulty_copies(changes: Sequence[Change], tree: Tree, upstream: Tree | None = None) -> list[FaultyCopy]:
    """The copies in order of path and line. `changes` are in the fork's paths, and `tree` has them in it.

    `upstream` is a later tree of upstream's, if at hand. It rules out the siblings that upstream wrote after the fix.
    """
    return [copy.as_result() for copy in _find(changes, tree, upstream)]


def fix_faulty_copies(
    changes: Sequence[Change], tree: Tree, upstream: Tree | None = None
) -> tuple[Merged, list[FaultyCopy]]:
    """Carries the fix into each copy. A copy that cannot take it stays as it is, has a conflict, and is not `fixed`."""
    merged, results = Merged(), []
    for path, group in itertools.groupby(_find(changes, tree, upstream), key=lambda copy: copy.function.path):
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


def _find(changes: Sequence[Change], tree: Tree, upstream: Tree | None) -> list[_Copy]:
    """A copy of several repaired functions counts as a copy of the one that it is most like."""
    searches: dict[str, list[tuple[Repair, CopySearch]]] = {}
    distinct: dict[tuple[object, ...], Repair] = {}  # Generated code may have one repair in a thousand files.
    for repair in find_repairs(changes, tree):
        before = repair.before
        distinct.setdefault((before.source.lexicon, before.name, before.text, repair.after.text), repair)
    for repair in distinct.values():
        search = CopySearch(repair)
        for path in search.paths(tree):
            searches.setdefault(path, []).append((repair, search))
    copies = []
    for path in sorted(searches):
        file = tree.read(path)
        functions = functions_of(path, file.data) if file else []
        for function in functions:
            if not any(search.may_be_a_copy(function) for _, search in searches[path]):
                continue
            # The first test repeats the part of `_as_faulty_copy` that is quick, for a file of many short functions.
            repairs = (
                repair
                for repair, search in searches[path]
                if (
                    repair.before.statement_count >= _FEWEST_STATEMENTS
                    or function.is_named_after(repair.before)
                    or function.tokens == repair.before.tokens
                )
                and search.may_be_a_copy(function)
            )
            matches = [copy for repair in repairs if (copy := _as_faulty_copy(function, repair))]
            best = max(matches, key=lambda copy: copy.likeness, default=None)
            if best and not _is_upstreams(best, functions, _upstream_files_like(path, changes, upstream)):
                copies.append(best)
    return copies


def _as_faulty_copy(function: FunctionText, repair: Repair) -> _Copy | None:
    original = repair.before
    tokens = function.tokens_in_names_of(original)
    if not repair.is_lacking_in(tokens):
        return None
    likeness = similarity(original.tokens, tokens)
    theirs, own = body_statements(original.tokens), body_statements(tokens)
    if function.is_named_after(original):
        is_copy = likeness >= _LIKENESS_IF_NAMED_AFTER
    elif len(theirs) < _FEWEST_STATEMENTS:
        is_copy = len(theirs) > 1 and function.tokens == original.tokens
    else:
        is_copy = likeness >= _LIKENESS and similarity(theirs, own) >= _EQUAL_STATEMENTS
    return _Copy(function, repair, likeness) if is_copy else None


def _is_upstreams(copy: _Copy, neighbours: list[FunctionText], upstream_files: Iterable[tuple[str, bytes]]) -> bool:
    """Whether upstream has this function too. `neighbours` are all the functions of the copy's file."""
    function, repair = copy.function, copy.repair
    namesakes = sum(one.name == function.name for one in neighbours)
    for path, data in upstream_files:
        theirs = [one for one in functions_of(path, data) if one.name == function.name]
        if path != function.path:
            is_sibling = any(repair.is_lacking_in(one.tokens_in_names_of(repair.before)) for one in theirs)
        else:
            is_sibling = len(theirs) >= namesakes or any(one.tokens == function.tokens for one in theirs)
        if is_sibling:
            return True
    return False


def _upstream_files_like(path: str, changes: Sequence[Change], later: Tree | None) -> Iterator[tuple[str, bytes]]:
    """Upstream's files at this path, or else those of this name, since a fork may lay out its folders anew."""
    edits = [file for change in changes for file in change.files if file.new_path == path]
    if edits and edits[-1].new is not None:
        yield path, edits[-1].new
    name = posixpath.basename(path)
    for tree in filter(None, (changes[-1].tree, later)):
        paths = tree.paths()
        for theirs in [path] if path in paths else [one for one in paths if posixpath.basename(one) == name]:
            if data := content(tree, theirs):
                yield theirs, data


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


def _under_name_of(copy: FunctionText, original: FunctionText) -> bytes:
    heading = original.source.span(original.scope.head).start - original.span.start
    name = re.compile(rb"\b%b\b(?=\s*[(<\[])" % re.escape(original.scope.short_name.encode()))
    return original.text[:heading] + name.sub(copy.scope.short_name.encode(), original.text[heading:], count=1)


def _repaired_file(path: str, data: bytes, fixed: dict[_Copy, bytes]) -> tuple[bytes, list[HunkResult]]:
    """The file with the new text of these copies, and with the imports that their new lines need."""
    data = spliced(data, [Splice(copy.function.span.start, copy.function.span.stop, fixed[copy]) for copy in fixed])
    hunks = []
    for copy in fixed:
        own, repair = copy.function, copy.repair
        sides = FileVersions(repair.before.source, repair.after.source, own.source)
        imported = with_needed_imports(sides, path, TextMerge((data,)))
        hunks += [HunkResult(path=path, method="resolved", rule="copy", definition=own.name, line=own.line)]
        hunks += imported.hunks
        if imported.hunks and imported.data:
            data = re.sub(rb"\r?\n", line_ending(data), imported.data)
    return data, hunks
