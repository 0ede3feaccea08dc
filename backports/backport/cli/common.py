"""The options and the output that commands share.

A command's function returns its exit code. Results go to standard output and progress to standard error.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

import click

from backport.errors import BackportError

JSON_FORMAT = 1
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
target_option = click.option(
    "-C", "target", type=FOLDER, default=".", metavar="TARGET", help="The fork. Default: the current folder."
)
patches_option = click.option("--patches", type=FOLDER, multiple=True, help="A further folder of patch sets.")
adapter_option = click.option("--adapter", metavar="NAME", help="Use this adapter, by name or folder.")
python_option = click.option("--python", metavar="PATH", help="The interpreter that runs the fork's code.")
device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True, help="Where kernels run."
)
records_option = click.option(
    "--records", type=click.Path(file_okay=False, path_type=Path), help="Keep records here, outside the fork."
)


def plain(text: str) -> str:
    """Text from a commit, a path or a test, made safe for a terminal: control characters are spelled out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def progress(message: str) -> None:
    click.secho(plain(message), err=True, dim=True)


def print_json(**fields: object) -> None:
    import msgspec

    click.echo(json.dumps({"format": JSON_FORMAT, **msgspec.to_builtins(fields)}, indent=2))


def print_error(error: BackportError, as_json: bool) -> None:
    click.echo(f"{click.style('error', fg='red', bold=True)}: {plain(str(error))}", err=True)
    if error.hint:
        click.echo(f"{click.style('hint', fg='cyan', bold=True)}: {plain(error.hint)}", err=True)
    if as_json:
        details = {"kind": error.kind, "message": error.message, "where": error.where, "hint": error.hint}
        print_json(results=[], error=details)
