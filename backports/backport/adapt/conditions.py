"""Whether a rule applies to a tree and to a file."""

from __future__ import annotations

from collections.abc import Iterable

from backport.formats.rules import Rule
from backport.model import globs
from backport.model.adapter import Adapter
from backport.model.tree import Tree


def holds_for(rule: Rule, adapter: Adapter, tree: Tree | None) -> bool:
    """Whether the rule's conventions and probes hold. Probes do not without a tree, or where they are undecidable."""
    if any(adapter.conventions.get(name) != value for name, value in rule.conventions.items()):
        return False
    if not rule.when or tree is None:
        return not rule.when
    from backport.patterns.model import Undecidable
    from backport.patterns.probes import holds

    try:
        return holds(rule.when, tree, adapter.root)
    except Undecidable:
        return False


def is_for_files(rule: Rule, paths: Iterable[str]) -> bool:
    return not rule.files or any(globs.selects(pattern, path) for path in paths for pattern in rule.files)
