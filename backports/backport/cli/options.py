"""Options that the commands which carry fixes share, and the objects that they turn into."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from backport.cli.common import adapter_option, json_option, patches_option, progress, records_option, target_option

if TYPE_CHECKING:
    from backport.flows.workspace import Workspace
    from backport.prove.options import ProveOptions

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def complete_fix(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """Patch sets by name, and files once no name fits."""
    from pathlib import Path

    from backport.errors import BackportError
    from backport.flows.workspace import open_workspace

    try:
        given = context.params
        library = open_workspace(Path(given.get("target") or "."), patches=given.get("patches") or ()).library
        names = [fix.label for fix in library.all()] if "@" in start else library.names()
    except (BackportError, OSError):
        names = []
    return [CompletionItem(name) for name in names if name.startswith(start)] or [CompletionItem(start, type="file")]


fixes_argument = click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=complete_fix)
fix_argument = click.argument("fix", shell_complete=complete_fix)
from_option = click.option("--from", "source", metavar="REPO", help="Upstream: a clone, a URL or a remote's name.")
repository_option = click.option(
    "--repository", metavar="OWNER/NAME", help="Credit commits to this repository, not to the clone's remote."
)
selection_options = together(
    click.option("--include", metavar="GLOB", multiple=True, help="Carry only these of upstream's paths."),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these of upstream's paths out."),
)
workspace_options = together(target_option, patches_option, adapter_option, records_option, json_option)
sign_option = click.option(
    "--sign", "--key", "key", metavar="KEY", envvar="BACKPORT_SIGNING_KEY", help="Sign records with this private key."
)
writing_options = together(
    click.option("--dry-run", is_flag=True, help="Do everything but write."),
    click.option("--no-commit", is_flag=True, help="Change the work tree only."),
    click.option("--force", is_flag=True, help="Write even if the static checks fail. The record says so."),
    click.option("--signoff", "-s", is_flag=True, help="Add your Signed-off-by to the commit."),
    sign_option,
)
sanitize_option = click.option("--sanitize", is_flag=True, help="Run under compute-sanitizer, with --device cuda.")
timeout_option = click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="The limit for each test run."
)


def workspace_from(given: dict[str, Any]) -> Workspace:
    from backport.flows.workspace import open_workspace
    from backport.plan import PlanOptions

    return open_workspace(
        given["target"],
        adapter=given.get("adapter"),
        patches=given.get("patches", ()),
        records=given.get("records"),
        onto=given.get("onto"),
        branch=given.get("branch"),
        source=given.get("source"),
        repository=given.get("repository"),
        options=PlanOptions(given.get("include", ()), given.get("exclude", ()), given.get("force", False)),
    )


def proving_from(given: dict[str, Any]) -> ProveOptions:
    from backport.prove.options import ProveOptions

    return ProveOptions(given["python"], given["device"], given["sanitize"], given["timeout"], progress)


def command_line() -> tuple[str, ...]:
    return ("backport", *click.get_current_context().obj)
