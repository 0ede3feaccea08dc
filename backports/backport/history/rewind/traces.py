"""Checks that code which the fork lacks is really new: upstream wrote it afresh, and the fork has no trace of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from backport.adapt.paths import fork_path
from backport.history.births import DISTINCTIVE, births_of, code_keys, code_lines, resembles
from backport.history.edits import Block, Commit, Edit, squeeze
from backport.history.explain import Past
from backport.history.rewind.newer import Lacking
from backport.history.unaffected import left_before
from backport.history.words import names_in
from backport.merge.duplicates import code_statements
from backport.merge.moves import suffixes_like
from backport.merge.pairing import similarity
from backport.model.roles import is_product
from backport.model.tree import Tree
from backport.plan.model import Plan
from backport.syntax.source import Source, read_source

_MOST_LINES = 3
_MOST_FILES = 24
_FEWEST_NAMES = 2
_ALIKE = 0.7


def writing_commit(lacking: Lacking, plan: Plan, past: Past) -> Commit | None:
    """The commit that wrote the code afresh after the fork left. None if it may have moved or reworded older code."""
    base = lacking.base
    scope = base.starting.get(lacking.whole.start)
    lines = []
    for index in dict.fromkeys([scope.head if scope else lacking.whole.start, *lacking.faulty]):
        longest = sorted(code_lines(base.text(index).split(b"\n")), key=lambda line: -len(squeeze(line)))
        lines += longest[:1] + [line for line in longest[1:_MOST_LINES] if len(squeeze(line)) >= DISTINCTIVE]
    births = births_of([(lacking.path, line) for line in lines], past.ledger, past.commit)
    commits = sorted({birth.edit.commit for birth in births}, key=lambda one: -past.ledger.age[one.id])
    if not commits or any(_replaced_fork_code(lacking, past.ledger.whole(one.id), plan) for one in commits):
        return None
    is_lacking = bool(past.stretch.fork_points) and _lacks_rest_of_commit(
        lacking, past.ledger.whole(commits[0].id), plan
    )
    return commits[0] if is_lacking or left_before(commits[0], plan, past.ledger, past.stretch) else None


def _lacks_rest_of_commit(lacking: Lacking, edits: Sequence[Edit], plan: Plan) -> bool:
    """Whether the fork lacks most of what a commit added to other files, so that no pick or sync has brought it in.

    This holds on a release branch too, whose many picks make its files look newer than its fork point.
    """
    found = []
    for edit in (edit for edit in edits if edit.old_path and edit.path != lacking.path):
        if file := plan.tree.read(fork_path(edit.path, plan.adapter, plan.tree)):
            code = squeeze(file.data)
            found += [line in code for line, count in edit.balance.items() if count > 0 and len(line) >= DISTINCTIVE]
    return 2 * sum(found) < len(found)


def _replaced_fork_code(lacking: Lacking, edits: Sequence[Edit], plan: Plan) -> bool:
    """Whether the commit that wrote the code took out other code that the fork has, and that may be its earlier form.

    That is code with half of the names of a faulty statement, or in the same file and of half the size or more.
    """
    base = lacking.base
    faults = [names_in(base.shape[base.span(index)]) - base.lexicon.keywords for index in lacking.faulty]
    for edit in (edit for edit in edits if edit.old_path and is_product(edit.path)):
        dropped = {
            block: [line for line in _dropped_lines(block) if edit.balance[squeeze(line)] < 0] for block in edit.blocks
        }
        file = (
            plan.tree.read(fork_path(edit.old_path or "", plan.adapter, plan.tree)) if any(dropped.values()) else None
        )
        code = squeeze(file.data) if file else b""
        still_there = {block: [line for line in lines if squeeze(line) in code] for block, lines in dropped.items()}
        names = names_in(b"\n".join(line for lines in still_there.values() for line in lines))
        shrunk = sum(max(len(lines) - len(code_lines(block.added)), 0) for block, lines in still_there.items())
        if any(2 * len(fault & names) > len(fault) for fault in faults):
            return True
        if edit.path == lacking.path and 2 * shrunk >= len(code_statements(base, lacking.whole)):
            return True
    return False


def _dropped_lines(block: Block) -> list[bytes]:
    """The lines of code that a block removes, without those that it only edits in place."""
    added = set(code_keys(block.added))
    return [line for line in code_lines(block.removed) if not resembles(squeeze(line), added)]


def has_trace(lacking: Lacking, tree: Tree, upstream: Tree) -> bool:
    """Whether the fork has the code after all: inline, in another file, or in other words.

    `tree` has the rest of the fix in it. What upstream's fixed tree has in the same file is a twin, and no trace.
    """
    base = lacking.base
    scope = base.starting.get(lacking.whole.start)
    for index in dict.fromkeys([*lacking.faulty, *([scope.head] if scope else [])]):
        names = names_in(base.shape[base.span(index)]) - base.lexicon.keywords
        longest = sorted(sorted(names), key=len)[-_FEWEST_NAMES:]
        holders = [set(tree.search([name.decode(errors="replace")], suffixes_like(lacking.path))) for name in longest]
        paths = set.intersection(*holders) if len(holders) == _FEWEST_NAMES else set()
        files = [(tree.read(path), upstream.read(path)) for path in sorted({lacking.path, *filter(is_product, paths)})]
        differing = [(own.data, theirs.data if theirs else b"") for own, theirs in files if own and own != theirs]
        if len(differing) > _MOST_FILES or any(_has_variant(base, index, *pair) for pair in differing):
            return True
    return not tree.was_searched_in_full()


def _has_variant(base: Source, index: int, own: bytes, theirs: bytes) -> bool:
    """Whether the fork's file has a statement much like one of the base's, more often than upstream's file has."""
    fork = read_source(base.lexicon, own)
    surplus = fork.counts - Counter(read_source(base.lexicon, theirs).counts)
    words = re.findall(rb"\w+", base.code[base.span(index)])
    names = names_in(base.shape[base.span(index)]) - base.lexicon.keywords
    for one in code_statements(fork, range(len(fork))):
        if fork.sketches[one] in surplus:
            found = re.findall(rb"\w+", fork.code[fork.span(one)])
            if similarity(words, found) >= _ALIKE or (len(names) >= _FEWEST_NAMES and names.issubset(found)):
                return True
    return False
