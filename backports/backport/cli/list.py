"""backport list"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import json_option, patches_option, plain, print_json, target_option
from backport.errors import Exit


@click.command("list")
@target_option
@patches_option
@json_option
def command(**given: Any) -> int:
    """List the patch sets: the shipped ones, the fork's own, and those under --patches."""
    from backport.cli.show import summary
    from backport.plan.problems import reference

    fixes = options.workspace_from(given).library.all()
    if given["as_json"]:
        print_json(results=[summary(fix) for fix in fixes])
        return Exit.OK
    rows = [(fix.label, fix.spec.engine or "-", reference(fix.spec.origin) or "-", fix.spec.title) for fix in fixes]
    rows = [("FIX", "ENGINE", "ORIGIN", "TITLE"), *rows]
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    for row in rows:
        click.echo(plain("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))
    return Exit.OK
