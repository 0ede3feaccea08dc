"""The options and the output that commands share.

A command's function returns its exit code. Results go to standard output and progress to standard error.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from backport.errors import BackportError
from backport.render.escape import visible

JSON_FORMAT = 1
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class _FolderOrPackage(click.Path):
    """A folder, or `pkg:NAME`, which is looked up once `--python` is known."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if str(value).startswith("pkg:") else super().convert(value, param, ctx)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
target_option = click.option(
    "-C",
    "target",
    type=_FolderOrPackage(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="TARGET",
    help="The fork: a folder, or pkg:NAME for an installed package. Default: the current folder.",
)
config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use this file in place of the fork's backport.yaml.",
)
patches_option = click.option("--patches", type=FOLDER, multiple=True, help="A further folder of patch sets.")
adapter_option = click.option("--adapter", metavar="NAME", help="Use this adapter, by name or folder.")
python_option = click.option(
    "--python", metavar="PATH", help="The interpreter that has pkg:NAME, and runs the fork's code."
)
device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True, help="Where kernels run."
)
records_option = click.option(
    "--records", type=click.Path(file_okay=False, path_type=Path), help="Keep records here, outside the fork."
)


def progress(message: str) -> None:
    with suppress(OSError):  # A full or closed log must not stop the work.
        click.secho(visible(message), err=True, dim=True)


@contextmanager
def after_writing() -> Iterator[None]:
    """For the report of a command that changes the fork. Its exit code must stay true if the report is lost."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would try the flush again at exit.
        progress(f"warning: the result could not be printed: {error.strerror}")


def print_json(**fields: object) -> None:
    import msgspec

    click.echo(json.dumps({"format": JSON_FORMAT, **msgspec.to_builtins(fields)}, indent=2))


def print_error(error: BackportError, as_json: bool, results: Sequence[object] = ()) -> None:
    """`results` are of what was done before the error."""
    click.echo(f"{click.style('error', fg='red', bold=True)}: {visible(str(error))}", err=True)
    if error.hint:
        click.echo(f"{click.style('hint', fg='cyan', bold=True)}: {visible(error.hint)}", err=True)
    if as_json:
        details = {"kind": error.kind, "message": error.message, "where": error.where, "hint": error.hint}
        print_json(results=results, error=details)
