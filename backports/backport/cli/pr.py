"""backport pr"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from msgspec import Struct

from backport.cli import options
from backport.cli.apply import CarryOptions, carry_options
from backport.cli.common import after_writing, json_option, print_error, print_json, progress
from backport.cli.options import ForkOptions, RunOptions, WriteOptions
from backport.errors import BackportError
from backport.model.values import replace

if TYPE_CHECKING:
    from backport.flows.pr.hosting import HostedFork
    from backport.flows.pr.values import Outcome
    from backport.flows.workspace import Workspace
    from backport.model.references import Forge


class RemoteOptions(Struct, frozen=True):
    """Where the fork is hosted."""

    remote: str
    forge: Forge | None
    forge_url: str | None

    def open(self, workspace: Workspace, *, to_write: bool) -> HostedFork:
        from backport.flows.pr.hosting import open_hosted

        return open_hosted(workspace, self.remote, progress, kind=self.forge, url=self.forge_url, to_write=to_write)


def _as_kind(context: click.Context, _: click.Parameter, name: str | None) -> str | None:
    return "gitea" if name == "forgejo" else name


remote_option = click.option("--remote", default="origin", show_default=True, metavar="NAME", help="The fork's remote.")
remote_options = options.bundled(
    "hosting",
    RemoteOptions,
    remote_option,
    click.option(
        "--forge",
        type=click.Choice(["github", "gitlab", "gitea", "forgejo"], case_sensitive=False),
        callback=_as_kind,
        help="Which forge that is. Default: found from the remote.",
    ),
    click.option("--forge-url", metavar="URL", help="The forge's home page, where the remote does not show it."),
)
separate_record_option = click.option(
    "--separate-record", is_flag=True, help="Commit the records apart, so that a rebase can drop a fix."
)
signoff_option = click.option("--signoff", "-s", is_flag=True, help="Add your Signed-off-by to the commits.")


@click.command("pr")
@click.argument("fixes", metavar="FIX...", nargs=-1, required=True, shell_complete=options.complete_fix)
@options.fork_options(
    *options.WHERE_THINGS_ARE,
    options.from_option,
    options.repository_option,
    *options.SELECTION,
    options.strip_option,
    options.force_option,
)
@click.option("--patch-base", metavar="OLD", help="What a patch file was made from, as with `apply --base`.")
@remote_options
@click.option(
    "--base", "bases", metavar="BRANCH", multiple=True, help="Open one for this branch. Default: the forge's."
)
@click.option("--draft", is_flag=True, help="Open it as a draft, also if the fix has a conflict.")
@click.option("--again", is_flag=True, help="Open it although an earlier one was closed without a merge.")
@click.option("--dry-run", is_flag=True, help="Prove it and print the description. Push and post nothing.")
@separate_record_option
@signoff_option
@options.sign_option
@carry_options
@options.run_options(options.sanitize_option)
@json_option
def command(
    fixes: tuple[str, ...],
    fork: ForkOptions,
    patch_base: str | None,
    hosting: RemoteOptions,
    bases: tuple[str, ...],
    draft: bool,
    again: bool,
    dry_run: bool,
    separate_record: bool,
    signoff: bool,
    key: str | None,
    carrying: CarryOptions,
    running: RunOptions,
    as_json: bool,
) -> int:
    """Apply and prove fixes on a branch of their own, push it, and open or update its pull request.

    FIX is whatever `apply` takes. Your branch and work tree stay as they are. If an open pull request has the fix
    already, none is opened. With --draft or --markers, a conflict opens as a draft that says how to finish it.
    """
    from backport.flows.pr.prepare import Wishes
    from backport.flows.pr.publish import Publisher
    from backport.flows.pr.run import exit_code, open_pull_requests
    from backport.render.pull_request import describe_proposal

    workspace = replace(fork, base=patch_base).open()
    wanted = carrying.added_to(
        WriteOptions(dry_run=dry_run, no_commit=False, separate_record=separate_record, signoff=signoff, key=key)
    )
    proving = running.for_proofs()
    publisher = Publisher(hosting.open(workspace, to_write=not dry_run), workspace, describe_proposal, by="pr")
    wishes = Wishes(draft=draft, draft_if_stopped=draft or carrying.markers, again=again)
    outcomes: list[Outcome] = []
    try:
        for outcome in open_pull_requests(publisher, fixes, bases, wanted, proving, wishes):
            outcomes.append(outcome)
            if not as_json:
                _print(outcome, dry_run)
    except BackportError as error:
        if not outcomes or not as_json:
            raise
        print_error(error, as_json=False)
        details = {"kind": error.kind, "message": error.message, "where": error.where, "hint": error.hint}
        print_outcomes_as_json(outcomes, error=details)
        return error.exit_code
    if as_json:
        with after_writing():
            print_outcomes_as_json(outcomes)
    return exit_code(outcomes)


def print_outcomes_as_json(outcomes: list[Outcome], **more: object) -> None:
    print_json(results=[result for one in outcomes for result in one.results], pull_requests=outcomes, **more)


def _print(outcome: Outcome, dry_run: bool) -> None:
    from backport.render.escape import visible
    from backport.render.pull_outcomes import print_outcome
    from backport.render.results import print_results, print_summary

    with after_writing():
        if len(outcome.results) > 1:
            print_summary(outcome.results, [])
        else:
            print_results(outcome.results)
        click.echo()
        print_outcome(outcome, outcome.base)
        if dry_run and outcome.description:
            click.echo(f"\n{visible(outcome.description)}\nThis was a dry run: nothing was pushed or posted.")
