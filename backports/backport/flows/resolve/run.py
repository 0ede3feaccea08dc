"""Tries to settle a stop within one `apply`: first by the fix's own test, and then by the user's resolver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backport.decide.assessment import Assessment

if TYPE_CHECKING:
    from backport.flows.apply import ApplyRun


def resolve(run: ApplyRun, stopped: Assessment) -> Assessment:
    """`stopped` has conflicts that an edit can settle, or is broken. What settles it has been tested on return."""
    options, workspace = run.options, run.workspace
    if stopped.plan.conflicts and options.verify and (stopped.fix.spec.regression or options.tests):
        from backport.flows.resolve.by_proof import choose_by_proof

        stopped = choose_by_proof(run, stopped)
    if not stopped.stops or not options.resolver:
        return stopped
    from backport.flows.resolve.resolver import Resolver, takes_whole_fix

    if not stopped.plan.conflicts and not takes_whole_fix(options.resolver):
        return stopped
    if not options.dry_run:
        run.check_writable([], stopped)
    upstream = workspace.upstream if workspace.has_upstream else None
    resolver = Resolver(
        options.resolver,
        options.resolver_tries,
        upstream,
        test=lambda answer: run.test(run.finished(answer)),
        progress=run.proving.progress,
    )
    return resolver.resolve(stopped)
