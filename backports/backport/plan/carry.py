"""Carries a fix's diffs into a tree: select, adapt, merge."""

from __future__ import annotations

from collections.abc import Sequence

from backport.adapt.paths import fork_path
from backport.adapt.rewrite import adapt
from backport.merge.files import merge_change
from backport.model.adapter import NO_ADAPTER, Adapter
from backport.model.change import Change, FileChange
from backport.model.fix import Fix
from backport.model.outcome import Carried, Conflict
from backport.model.paths import check_path
from backport.model.reverse import reverse
from backport.model.roles import is_product
from backport.model.selection import Selection, code_among, is_compiled_source, select
from backport.model.tree import File, Files, Overlay, Tree
from backport.model.values import replace
from backport.plan.model import PlanOptions
from backport.plan.wheels import belongs_in_wheel
from backport.result import HunkResult


def carry(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions) -> Carried:
    adapter = NO_ADAPTER if fix.in_fork_terms else adapter
    changes, left_out = _select(fix, tree, adapter, options)
    if options.wheel and (compiled := _compiled_sources_if_alone(changes, left_out)):
        message = f"the fix is in compiled code ({', '.join(compiled)}), so the package has to be built again with it"
        return Carried(conflicts=[Conflict("", message, kind="nothing-to-carry")], left_out=left_out)
    if not changes:
        message = "every file that the fix changes was left out" if left_out else "the fix changes no file"
        return Carried(conflicts=[Conflict("", message, kind="nothing-to-carry")], left_out=left_out)
    carried = carry_series(changes, tree, adapter)
    if fix.spec.regression and carried.files and not carried.conflicts and not any(map(is_product, carried.files)):
        # A fork that took the fix without its tests has the fix, and those tests cannot fail there first.
        code, others = select(changes, lambda file: is_product(file.path))
        if code and (alone := carry_series(code, tree, adapter)).has_fix and alone.had_code:
            carried, left_out = alone, sorted({*left_out, *others})
    carried.left_out = left_out
    return carried


def carry_series(changes: Sequence[Change], tree: Tree, adapter: Adapter) -> Carried:
    """Carries those of a series' changes that the tree does not have yet."""
    done = _count_present(changes, tree, adapter) if len(changes) > 1 else 0
    return carry_changes(changes[done:], tree, adapter)


def carry_changes(changes: Sequence[Change], tree: Tree, adapter: Adapter) -> Carried:
    """Stops at the first change with a conflict, since the later ones build on it."""
    carried = Carried()
    for number, change in enumerate(changes, 1):
        current = Overlay(tree, dict(carried.files)) if carried.files else tree
        adapted = adapt(_with_safe_paths(change), adapter, current)
        merged = merge_change(_with_safe_paths(adapted.change), current)
        carried.changes.append(adapted.change)
        carried.had_code |= merged.had_code
        carried.files |= merged.files
        carried.regions |= merged.regions
        carried.hunks += [_with_adapter_rules(hunk, adapted.rules.get(hunk.path, [])) for hunk in merged.hunks]
        for conflict in (*adapted.conflicts, *merged.conflicts):
            path = conflict.upstream_path or conflict.path
            carried.conflicts.append(replace(conflict, upstream_path=adapted.upstream_paths.get(path, path)))
        if carried.conflicts:
            if number < len(changes):
                message = f"the commits after number {number} of {len(changes)} were not tried"
                carried.conflicts.append(Conflict("", message, kind="not-tried"))
            break
    carried.files = differing(carried.files, tree)
    carried.found_code = not carried.conflicts
    carried.has_fix = not carried.files and not carried.conflicts
    return carried


def take_out(changes: Sequence[Change], tree: Tree) -> Carried:
    """The tree without these changes, which are in the fork's own terms."""
    return carry_changes([reverse(change) for change in reversed(changes)], tree, NO_ADAPTER)


def differing(files: Files, tree: Tree) -> dict[str, File | None]:
    return {path: file for path, file in files.items() if file != tree.read(path)}


def _with_safe_paths(change: Change) -> Change:
    for file in change.files:
        for path in {file.old_path, file.new_path}:
            if path is not None:
                check_path(path)
    return change


def _with_adapter_rules(hunk: HunkResult, rules: list[str]) -> HunkResult:
    if not rules or hunk.note:
        return hunk
    rule = ", ".join([*rules, hunk.rule])
    return replace(hunk, method="resolved" if hunk.method == "resolved" else "adapted", rule=rule)


def _select(fix: Fix, tree: Tree, adapter: Adapter, options: PlanOptions) -> tuple[list[Change], list[str]]:
    selection = Selection(options.include, options.exclude)

    def takes(file: FileChange) -> bool:
        if not any(selection.takes(path) for path in (file.old_path, file.new_path) if path):
            return False
        if not options.wheel:
            return True
        path = fork_path(file.old_path or file.path, adapter, tree)
        return belongs_in_wheel(file.path, path, tree, is_named=selection.names(file.path))

    changes, left_out = select(map(_with_safe_paths, fix.changes), takes)
    return changes, sorted({*fix.spec.left_out, *left_out})


def _compiled_sources_if_alone(changes: Sequence[Change], left_out: Sequence[str]) -> list[str]:
    """The compiled sources that were left out, if no other code remains to be carried."""
    remaining = code_among(file.path for change in changes for file in change.files if not file.path.endswith(".pyi"))
    return [] if remaining else list(filter(is_compiled_source, code_among(left_out)))


def _count_present(changes: Sequence[Change], tree: Tree, adapter: Adapter) -> int:
    """How many of a series' first changes the tree has. A later one may rewrite an earlier, so peel from the end."""
    for count in range(len(changes), 1, -1):
        current = tree
        for change in reversed(changes[:count]):
            carried = carry_changes([change], current, adapter)
            undone = take_out(carried.changes, current) if carried.has_fix else None
            if undone is None or undone.conflicts:
                break
            current = Overlay(current, undone.files)
        else:
            return count
    return 0
