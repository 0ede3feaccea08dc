"""`backport pr`: one pull request for each base branch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.decide.results import apply_exit_code
from backport.errors import Exit
from backport.flows import trial
from backport.flows.options import ApplyOptions
from backport.flows.pr.prepare import Preparer, Wishes
from backport.flows.pr.publish import Publisher
from backport.flows.pr.values import Outcome, Proposal
from backport.prove.options import ProveOptions


def open_pull_requests(
    publisher: Publisher,
    names: Sequence[str],
    bases: Sequence[str],
    options: ApplyOptions,
    proving: ProveOptions,
    wishes: Wishes,
) -> Iterator[Outcome]:
    """A stop on one base does not hold back the others. A wrong name of a fix or a base stops all, before any work."""
    hosted, workspace = publisher.hosted, publisher.workspace
    trial.check_device(proving)
    fixes = workspace.fixes(names)
    trial.check_own_test(options, fixes)
    pulls = hosted.forge.pull_requests(only_open=False)
    preparers = [Preparer(hosted, workspace, base, pulls) for base in dict.fromkeys(bases or [hosted.default_branch])]
    for preparer in preparers:
        prepared = preparer.prepare(fixes, options, proving, wishes)
        yield publisher.publish(prepared, dry_run=options.dry_run) if isinstance(prepared, Proposal) else prepared


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """That of `apply`, and 1 where a fix was held back on the forge."""
    codes = (apply_exit_code(one.results) or (Exit.OK if one.is_complete else Exit.STOPPED) for one in outcomes)
    return max(codes, default=Exit.OK)
