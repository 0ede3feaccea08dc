"""The entry point and its one error boundary. Commands load on demand, so that `--help` imports only click."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

import click

from backport import __version__
from backport.errors import BackportError, Exit, InputError
from backport.system.standby import keeping_programs

# Each name is a module in this package that exposes `command`.
SECTIONS = {
    "Carry fixes": {
        "status": "Say whether a fork has, lacks or cannot take each fix.",
        "apply": "Carry fixes into a fork, prove them, and record it.",
        "continue": "Finish an apply after you resolved its conflict markers.",
        "abort": "Undo an apply that stopped or was interrupted.",
        "revert": "Take a fix out again.",
        "refresh": "Rewrite patches for a new release.",
        "retire": "End the fixes that a sync or an upgrade has brought in.",
    },
    "Find and keep fixes": {
        "list": "List the patch sets.",
        "show": "Describe one fix.",
        "scan": "Triage the upstream fixes that a fork lacks.",
        "decline": "Note why the fork will not take an upstream commit.",
        "record": "Turn an upstream commit, range or pull request into a patch set.",
        "new": "Make a patch set of your own change, with a test to fill in.",
        "quilt": "Import or export a quilt series with DEP-3 headers.",
        "fetch": "Get a release's sources as a plain folder.",
    },
    "Open pull requests": {
        "pr": "Prove fixes on a branch of their own, and open its pull request.",
        "bot": "Open the most pressing proven fixes, and keep a dashboard.",
    },
    "Test forks": {
        "prove": "Prove a fix that the fork has already.",
        "verify": "Check that each fix is present and its regression passes.",
        "conform": "Run a fork's kernels against the references.",
        "parity": "Compare a model's output across a fix.",
        "matrix": "Prove every patch set on every fork.",
        "adapter": "Draft or check an adapter.",
    },
    "Show evidence": {
        "audit": "List what a fork carries and check its records.",
        "report": "Write a PR description, an HTML page, a BOM or a VEX document.",
    },
    "Set up": {
        "init": "Write backport.yaml and a scheduled workflow for this fork.",
        "env": "Build, list or remove the environments in which a fork's tests run.",
        "completion": "Print the completion script for bash, zsh or fish.",
    },
}
# Parsed files are many small objects that all stay alive, and at the default of 700 collecting is much of the work.
_ALLOCATIONS_PER_COLLECTION = 100_000
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_" if cmd_name == "continue" else cmd_name
        command: click.Command = importlib.import_module(f"backport.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


@click.group("backport", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="backport %(version)s")
def group() -> None:
    """Carry upstream fixes into a fork, prove them on its own code, and keep the evidence."""


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in words[: words.index("--") if "--" in words else None]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every locale can spell every author's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    if arguments is None:
        atexit.register(gc.freeze)  # Otherwise Python's exit searches them all for garbage, several times.
    try:
        with keeping_programs():
            return int(group.main(words, "backport", standalone_mode=False, obj=tuple(words)) or 0)
    except click.ClickException as error:
        if not as_json:
            error.show()
            return Exit.BAD_INPUT
        failure: BackportError = InputError(error.format_message(), hint="See --help.")
    except (click.Abort, KeyboardInterrupt):
        failure = BackportError("interrupted")
        failure.kind, failure.exit_code = "interrupted", Exit.INTERRUPTED
    except BackportError as error:
        failure = error
    except OSError as error:
        failure = BackportError(error.strerror or str(error), where=error.filename and str(error.filename))
        failure.kind = "environment"
    except Exception as error:
        if os.environ.get("BACKPORT_DEBUG"):
            raise
        hint = "This is a bug in backport. Set BACKPORT_DEBUG=1 to see where."
        failure = BackportError(f"{type(error).__name__}: {error}", hint=hint)

    from backport.cli.common import print_error

    print_error(failure, as_json)
    return failure.exit_code
