"""Options that commands share. Each group of them reaches a command as one typed value."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem
from msgspec import Struct

from backport.cli import common
from backport.model.values import replace

if TYPE_CHECKING:
    from backport.flows.options import ApplyOptions
    from backport.flows.workspace import Workspace
    from backport.prove.options import ProveOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def complete_fix(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """Patch sets by name, and files once no name fits."""
    from backport.errors import BackportError

    try:
        given = context.params
        fork = ForkOptions(Path(given.get("target") or "."), given.get("patches") or (), config=given.get("config"))
        library = replace(fork, python=given.get("python")).open().library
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
include_option = click.option("--include", metavar="GLOB", multiple=True, help="Carry only these of upstream's paths.")
exclude_option = click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these of upstream's paths out.")
force_option = click.option("--force", is_flag=True, help="Write even if the static checks fail. The record says so.")
no_verify_option = click.option("--no-verify", is_flag=True, help="Run neither the regression nor the fork's checks.")
sign_option = click.option(
    "--sign", "--key", "key", metavar="KEY", envvar="BACKPORT_SIGNING_KEY", help="Sign records with this private key."
)
sanitize_option = click.option("--sanitize", is_flag=True, help="Run under compute-sanitizer, with --device cuda.")
timeout_option = click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="The limit for each test run."
)
env_option = click.option("--env", is_flag=True, help="Build an environment for the fork's tests, or reuse one.")
strip_option = click.option(
    "-p", "strip", type=click.IntRange(0), metavar="N", help="Take N folders off the start of a patch file's paths."
)
base_option = click.option(
    "--base", metavar="OLD", help="What the patch was made from: a folder, a revision or pypi:NAME==VERSION."
)
test_option = click.option(
    "--test", "tests", metavar="PATH[::ID]", multiple=True, help="Your own test of the fix. Its record keeps it."
)
test_writer_option = click.option(
    "--test-writer", metavar="COMMAND", help="Have this program write a test for a fix that has no proof."
)

WHERE_THINGS_ARE = (common.patches_option, common.adapter_option, common.records_option)
SELECTION = (include_option, exclude_option)
PATCH_FILES = (strip_option, base_option)


class ForkOptions(Struct, frozen=True):
    """Which fork, which upstream, and which of a fix's files."""

    target: Path
    patches: tuple[Path, ...] = ()
    adapter: str | None = None
    records: Path | None = None
    source: str | None = None
    repository: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    force: bool = False
    onto: str | None = None
    branch: str | None = None
    strip: int | None = None
    base: str | None = None
    config: Path | None = None
    python: str | None = None

    def open(self) -> Workspace:
        from backport.flows.workspace import open_workspace
        from backport.model.evidence import Policy
        from backport.plan.model import PlanOptions

        return open_workspace(
            self.target,
            adapter=self.adapter,
            patches=self.patches,
            records=self.records,
            onto=self.onto,
            branch=self.branch,
            source=self.source,
            repository=self.repository,
            options=PlanOptions(self.include, self.exclude),
            policy=Policy(force=self.force),
            strip=self.strip,
            base=self.base,
            config=self.config,
            python=self.python,
        )


class RunOptions(Struct, frozen=True):
    """Where and how the fork's code runs."""

    python: str | None
    device: str
    timeout: float | None
    env: bool
    sanitize: bool = False

    def for_proofs(self) -> ProveOptions:
        from backport.prove.options import ProveOptions

        if self.env and self.python:
            raise click.UsageError("--env builds an interpreter, and --python names one. Give only one of them.")
        return ProveOptions(
            self.python, self.device, self.sanitize, self.timeout, common.progress, env=self.env, command=command_line()
        )


class WriteOptions(Struct, frozen=True):
    """How a change and its record are written."""

    dry_run: bool
    no_commit: bool
    separate_record: bool
    signoff: bool
    key: str | None

    def for_flows(self) -> ApplyOptions:
        from backport.flows.options import ApplyOptions

        return ApplyOptions(
            dry_run=self.dry_run,
            commit=not self.no_commit,
            separate_record=self.separate_record,
            signoff=self.signoff,
            key=self.key,
            command=command_line(),
        )


def bundled(parameter: str, kind: type[Struct], *options: Decorator) -> Decorator:
    """Adds the options to a command, which gets them as the fields of one `kind`, in `parameter`."""
    names = kind.__struct_fields__

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_bundle(**given: object) -> object:
            fields = {name: given.pop(name) for name in names if name in given}
            if "python" in names:  # The one option that two bundles share.
                fields["python"] = click.get_current_context().params["python"]
            return command(**given, **{parameter: kind(**fields)})

        decorated: Callable[..., Any] = with_bundle
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def fork_options(*further: Decorator) -> Decorator:
    """`-C`, `--python`, `--config` and these further options, as the parameter `fork`."""
    return bundled("fork", ForkOptions, common.target_option, common.python_option, common.config_option, *further)


def run_options(*further: Decorator) -> Decorator:
    """The device, the time limit, the `--python` of `fork_options` and these options, as the parameter `running`."""
    return bundled("running", RunOptions, env_option, common.device_option, timeout_option, *further)


write_options = bundled(
    "writing",
    WriteOptions,
    click.option("--dry-run", is_flag=True, help="Do everything but write."),
    click.option("--no-commit", is_flag=True, help="Change the work tree only."),
    click.option("--separate-record", is_flag=True, help="Commit the records apart, so that a rebase can drop a fix."),
    click.option("--signoff", "-s", is_flag=True, help="Add your Signed-off-by to the commit."),
    sign_option,
)


def command_line() -> tuple[str, ...]:
    return ("backport", *click.get_current_context().obj)
