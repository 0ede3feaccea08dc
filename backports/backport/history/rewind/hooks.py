"""Finds a new method of the fix's that upstream calls from elsewhere and the fork never would."""

from __future__ import annotations

from backport.merge.moves import suffixes_like
from backport.model.roles import is_product
from backport.plan.model import Plan
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of


def adds_uncalled_method(plan: Plan) -> bool:
    """Whether the plan gives one of the fork's classes a method whose name occurs nowhere else.

    Such a method overrides a hook that is newer than the fork, and the code that it replaces would be lost.
    """
    for path, after in plan.files.items():
        before, lexicon = plan.tree.read(path), lexicon_of(path)
        if not (before and after and lexicon and is_product(path)):
            continue
        old, new = read_source(lexicon, before.data), read_source(lexicon, after.data)
        for scope in new.scopes:
            owner, name = scope.outer, scope.short_name
            is_method = scope.is_function and owner is not None and not owner.is_function and owner.name in old.named
            if is_method and not name.startswith("__") and new.shape.count(name.encode()) == 1:
                is_new = name.encode() not in old.shape
                if is_new and set(plan.after.search([name], suffixes_like(path))) <= {path}:
                    return True
    return False
