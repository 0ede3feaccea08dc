"""How much `apply` prints of several fixes, and the command that it suggests for each one that stopped."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct

from backport.cli import options
from backport.cli.options import ForkOptions

if TYPE_CHECKING:
    from backport.flows.workspace import Workspace
    from backport.result import Result


class Detail(Struct, frozen=True):
    verbose: bool
    quiet: bool


detail_options = options.bundled(
    "detail",
    Detail,
    click.option("--verbose", "-v", is_flag=True, help="Show the details of each of several fixes."),
    click.option("--quiet", "-q", is_flag=True, help="Print only the closing summary."),
)


def next_command(result: Result, names: Sequence[str], fork: ForkOptions, workspace: Workspace) -> list[str]:
    """The fix alone, which shows why it stops, with an option that may get it past that. `names` are as typed."""
    from backport.render.report.repeat import options_to_repeat

    series = [str(workspace.config_folder / name) for name in workspace.config.series]
    files = (name for name in names or series if Path(name).is_file() and Path(name).match(result.fix))
    words = ["backport", "apply", next(files, result.fix)]
    words += ["-C", str(fork.target)] if fork.target != Path() else []
    words += ["--from", fork.source] if fork.source else []
    words += ["--onto", fork.onto, "--dry-run"] if fork.onto else []
    words += options_to_repeat(options.command_line())
    if result.status in ("needs-prerequisite", "broken") and workspace.has_upstream:
        words.append("--with-prerequisites")
    elif result.status == "conflict" and not fork.onto:
        words.append("--markers")
    return words
