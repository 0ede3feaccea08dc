"""Code that the fix edits and that the fork never had, because upstream wrote it later."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from backport.history.births import code_lines, original_births
from backport.history.edits import Commit, edits_of, squeeze
from backport.history.explain import Past
from backport.history.unaffected import left_before, widens_a_condition
from backport.history.words import names_in
from backport.merge.duplicates import code_statements
from backport.merge.moves import suffixes_like
from backport.merge.pairing import similarity
from backport.merge.sides import FileVersions
from backport.merge.steps import StatementChange
from backport.model.change import Change, FileChange
from backport.model.roles import is_product
from backport.model.tree import Tree
from backport.plan.model import Plan
from backport.syntax.source import Source, read_source

_ASSIGNED = re.compile(rb"(?:^|[\s*&,(])(\w+)\s*(?::[^=\n]+)?=(?!=)")
_MOST_LINES = 3
_MOST_FILES = 24
_FEWEST_NAMES = 2
_ALIKE = 0.7


@dataclass(frozen=True)
class Lacking:
    """Statements of upstream's file at `path` that the fork lacks, and those among them that the fix is about."""

    path: str
    base: Source
    whole: range
    faulty: tuple[int, ...]

    @property
    def title(self) -> str:
        """The definition's name, or else the first line of the code."""
        scope = self.base.starting.get(self.whole.start)
        line = self.base.text(self.whole.start).strip().partition(b"\n")[0]
        return scope.name if scope else line.decode(errors="replace")[:80]


def lacking_code(path: str, sides: FileVersions, step: StatementChange) -> Lacking | None:
    """The outermost statement around a step of which the fork has no part. None if the step is not within one."""
    base, span = sides.base, step.span
    is_whole_statement = step.edits or span.new_start == span.new_end
    whole = range(span.start, span.end) if is_whole_statement and _lacks_all(sides, span.start, span.end) else range(0)
    outer = span.start if step.edits and base.statements[span.start].closer >= 0 else base.block_at(span.start)
    while outer >= 0 and _lacks_all(sides, outer, end := base.statements[outer].closer + 1):
        scope = base.scope_of(outer, outer + 1)
        whole = range(scope.start if scope and scope.head == outer else outer, end) if end >= span.end else whole
        outer = base.block_at(outer)
    if not whole or (whole.stop <= base.statements[span.start].closer and step.edits):
        return None
    changed = code_statements(base, range(span.start, span.end))
    neighbours = [one for one in code_statements(base, range(span.start - 1, span.end + 1)) if one in whole]
    return Lacking(path, base, whole, tuple(changed or neighbours or [whole.start]))


def _lacks_all(sides: FileVersions, start: int, end: int) -> bool:
    return all(sides.partner(index) is None for index in range(start, end))


def serves_other_hunks(sides: FileVersions, step: StatementChange, lacking: Lacking) -> bool:
    """Whether a step's new lines use a variable that the fix sets elsewhere in the function, in code that stays."""
    base, upstream = sides.base, sides.upstream
    function = base.scope_of(lacking.whole.start, lacking.whole.stop)
    if function is None or not function.is_function or function.start == lacking.whole.start:
        return False
    used = names_in(b"".join(upstream.shape[upstream.span(one)] for one in range(*step.span[2:])))
    used -= names_in(b"".join(base.shape[base.span(one)] for one in range(function.start, function.end)))
    others = (
        other.span
        for passage in sides.passages
        for other in passage.steps
        if other != step and function.start < other.span.start < function.end
    )
    kept = (one for span in others if span.start not in lacking.whole for one in range(*span[2:]))
    return any(used.intersection(_ASSIGNED.findall(upstream.shape[upstream.span(one)])) for one in kept)


def frees_a_workaround(old: bytes, new: bytes) -> bool:
    """Whether an edit lets code run in more cases. The fork may need that code, although it never had it."""
    return widens_a_condition(edits_of(Change((FileChange("code", "code", old, new),))))


def writing_commit(lacking: Lacking, plan: Plan, past: Past) -> Commit | None:
    """The commit that wrote the code afresh after the fork left. None if it may have moved or reworded older code."""
    base = lacking.base
    scope = base.starting.get(lacking.whole.start)
    statements = dict.fromkeys([scope.head if scope else lacking.whole.start, *lacking.faulty])
    by_length = (
        sorted(code_lines(base.text(one).split(b"\n")), key=lambda line: -len(squeeze(line))) for one in statements
    )
    lines = [(lacking.path, line) for longest in by_length for line in longest[:_MOST_LINES]]
    births = original_births(lines, past.ledger, past.commit)
    first = max((birth.edit.commit for birth in births), key=lambda one: past.ledger.age[one.id], default=None)
    return first if first and left_before(first, plan, past.ledger, past.stretch) else None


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
