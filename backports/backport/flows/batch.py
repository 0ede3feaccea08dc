"""`apply --keep-going`: lands each fix that can land, with what goes with it, and passes over the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backport.decide.assessment import Assessment
from backport.model.fix import Fix
from backport.model.tree import Tree
from backport.model.values import replace
from backport.result import Result

if TYPE_CHECKING:
    from backport.flows.apply import ApplyRun


def apply_each(run: ApplyRun, fixes: Sequence[Fix]) -> list[Result]:
    """Each fix is planned and tested on top of those that land before it. They are written together at the end."""
    tree: Tree = run.workspace.tree
    groups: list[list[Assessment]] = []
    for number, fix in enumerate(fixes, 1):
        if any(one.fix.label == fix.label for group in groups if _lands(group) for one in group):
            continue
        run.announce(fix, number, len(fixes))
        group = _tested_group(_without_progress_of(fix, run), fix, tree)
        groups.append(group)
        if _lands(group):
            tree = group[-1].tree_afterwards

    landing = [one for group in groups if _lands(group) for one in group]
    landed = iter(run.unwritten(landing) if run.options.dry_run else run.write(landing))
    results: list[Result] = []
    for group in groups:
        results += [next(landed) for _ in group] if _lands(group) else _held_back(run, group)
    return results


def _lands(group: Sequence[Assessment]) -> bool:
    return not any(one.stops for one in group)


def _tested_group(run: ApplyRun, fix: Fix, tree: Tree) -> list[Assessment]:
    """The fix, with its prerequisites and repairs where those were asked for."""
    group, _ = run.plan_all([fix], tree)
    return run.test_all(group) if _lands(group) else group


def _without_progress_of(fix: Fix, run: ApplyRun) -> ApplyRun:
    """A fix has had its one line. Other progress, such as that of building an environment, still shows."""

    def progress(message: str) -> None:
        if not message.startswith(f"{fix.label}: "):
            run.proving.progress(message)

    return replace(run, proving=replace(run.proving, progress=progress))


def _held_back(run: ApplyRun, group: Sequence[Assessment]) -> list[Result]:
    remark = f"not written, as it goes with {next(one.fix.label for one in group if one.stops)}, which stopped"
    return run.unwritten([one.with_remark(remark) if one.can_write else one for one in group])
