"""The half of a run that pushes and posts. It runs none of the fork's code, and asks the forge anew what is wanted."""

from __future__ import annotations

from dataclasses import dataclass, field

from backport.bot.handover import Handover
from backport.bot.prepare import AT_THE_LIMIT
from backport.errors import EnvironmentFault
from backport.flows.pr.dashboard import Row, find_dashboards, save_dashboard
from backport.flows.pr.hosting import HostedFork
from backport.flows.pr.marker import Key, latest_for, open_by_bot, own_pulls
from backport.flows.pr.publish import Publisher
from backport.flows.pr.values import Outcome, Proposal
from backport.flows.workspace import Workspace
from backport.forge.protocol import Issue
from backport.model.values import replace
from backport.render.dashboard import dashboard_text, dashboard_title, read_ticks
from backport.render.pull_request import describe_proposal


@dataclass
class Published:
    """`outcomes` are by fix. `dashboard_url` is None after a dry run, and where the repository has no issues."""

    faults: list[str]
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    dashboard: str = ""
    dashboard_url: str | None = None


def publish_run(
    hosted: HostedFork, workspace: Workspace, handover: Handover, limit: int, *, dry_run: bool = False
) -> Published:
    forge, base = hosted.forge, handover.dashboard.base
    publisher = Publisher(hosted, workspace, describe_proposal, by="bot", run_hooks=False)
    rows = {row.fix: row for row in handover.dashboard.rows}
    ticked, answered = _ticks(find_dashboards(forge, base)), set(handover.answered)
    published = Published(list(handover.faults))
    for proposal in handover.proposals:
        fix = proposal.asked[0]
        row = rows.get(fix) or Row(fix=fix, title=fix, section="waiting")
        try:
            if held := _held_back(hosted, proposal, row, limit, is_ticked=fix in ticked):
                rows[fix] = held
                continue
            outcome = published.outcomes[fix] = publisher.publish(proposal, dry_run=dry_run)
            rows[fix] = replace(row, section="open", note=_note(outcome), number=outcome.number)
        except EnvironmentFault as fault:
            published.faults.append(f"{fix}: {fault}" + (f" ({fault.hint})" if fault.hint else ""))
            rows[fix] = replace(row, note="it could not be pushed or opened: see the run's log")
            answered.discard(fix)

    found = find_dashboards(forge, base)  # A box may have been ticked meanwhile.
    published.rows = list(rows.values())
    dashboard = replace(handover.dashboard, rows=published.rows)
    published.dashboard = dashboard_text(dashboard, _ticks(found) - answered, forge.number_sign, forge.longest_body)
    if not dry_run:
        title = dashboard_title(base, hosted.default_branch)
        issue = None if found is None else save_dashboard(forge, base, found, title, published.dashboard)
        published.dashboard_url = issue.url if issue else None
        if not issue:
            hosted.progress("warning: there is no dashboard, as issues are turned off or the token may not use them")
    return published


def _ticks(dashboards: list[Issue] | None) -> set[Key]:
    return {fix for issue in dashboards or () for fix in read_ticks(issue.body)}


def _held_back(hosted: HostedFork, proposal: Proposal, row: Row, limit: int, *, is_ticked: bool) -> Row | None:
    """The fix's row, if what happened on the forge since it was prepared speaks against its pull request."""
    own = own_pulls(hosted.forge.pull_requests(only_open=False), proposal.base)
    latest = latest_for(own, proposal.asked)
    if latest and latest.pull.state == "open":
        is_other = latest.pull.branch != proposal.branch
        return replace(row, section="open", note="", number=latest.pull.number) if is_other else None
    if is_ticked:
        return None
    if latest:
        return replace(row, section="declined", note=f"it was {latest.pull.state}", number=latest.pull.number)
    return replace(row, section="waiting", note=AT_THE_LIMIT) if open_by_bot(own) >= limit else None


def _note(outcome: Outcome) -> str:
    if outcome.action == "left-alone":
        return outcome.reason
    return "a draft" if outcome.draft else ""
