"""The file in which upstream kept some code before it renamed or split that file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from backport.adapt.paths import fork_path
from backport.history.births import code_keys
from backport.history.edits import Commit
from backport.history.explain import Past
from backport.merge.steps import find_passages, pair_statements
from backport.model.change import FileChange
from backport.plan.model import Plan
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of

_MOST_MOVES = 3
_FEWEST_LINES = 3


def former_file(path: str, lines: Sequence[bytes], plan: Plan, past: Past) -> tuple[str, Commit] | None:
    """Upstream's earlier path of a file that the fork lacks, with the commit that moved it, if the fork has that path.

    `lines` are those that the fix changes and borders. After a split, most of them must have left that one file.
    """
    wanted, commit = set(code_keys(lines)), past.commit
    for _ in range(_MOST_MOVES):
        move = next((edit for edit in past.ledger.before(path, commit) if edit.old_path != edit.new_path), None)
        if move is None:
            return None
        commit, source = move.commit.id, move.old_path
        if source is None:
            edits = (edit for edit in past.ledger.whole(commit) if edit.old_path)
            lost = Counter({edit.old_path: sum(edit.balance[line] < 0 for line in wanted) for edit in edits})
            (source, most), (_, second), *_ = [*lost.most_common(2), (None, 0), (None, 0)]
            if most < _FEWEST_LINES or 2 * most <= len(wanted) or second == most:
                return None
        path = source or ""
        if plan.tree.read(fork_path(path, plan.adapter, plan.tree)):
            return path, move.commit
    return None


def has_edited_definitions(fork: bytes, file: FileChange) -> bool:
    """Whether the fork's file has, by name, each top-level class or function that the fix edits.

    A file that upstream split holds siblings of the definition, and one of those may look just like it.
    """
    lexicon = lexicon_of(file.path)
    if lexicon is None:
        return True
    base, upstream, own = (read_source(lexicon, data or b"") for data in (file.old, file.new, fork))
    for passage in find_passages(base, upstream, pair_statements(base, upstream)):
        for step in passage.steps:
            scope = base.scope_of(step.span.start, step.span.end)
            while scope and scope.outer:
                scope = scope.outer
            if scope and scope.name not in own.named:
                return False
    return True
