"""backport scan"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import adapter_option, json_option, print_json, progress, records_option, target_option
from backport.errors import Exit


@click.command("scan")
@options.from_option
@target_option
@click.option("--since", metavar="DATE|REV", help="Start at this day or after this commit. Default: the fork point.")
@click.option("--to", "until", metavar="REV", help="End with this commit. Default: upstream's HEAD.")
@click.option("--subject", metavar="TEXT", multiple=True, help="Take the commits whose subject has this text.")
@click.option("--path", metavar="GLOB", multiple=True, help="Take the commits that touch these of upstream's paths.")
@options.selection_options
@click.option("--all", "everything", is_flag=True, help="Also list what is present, not-affected or declined.")
@click.option("--format", "form", type=click.Choice(["table", "markdown", "json"]), default="table", help="The output.")
@click.option("-j", "--workers", type=click.IntRange(1), metavar="N", help="Commits at a time. Default: one per core.")
@click.option("--no-cache", is_flag=True, help="Decide every commit anew.")
@adapter_option
@records_option
@json_option
def command(**given: Any) -> int:
    """Triage the upstream fixes that a fork lacks. It writes nothing into the fork and runs no test.

    A fix is a commit whose subject says fix, bugfix or revert, unless --subject says otherwise. Each is planned alone.
    """
    from backport.flows.scan.run import ScanOptions, scan
    from backport.render import scan as tables

    wanted = ScanOptions(
        given["since"], given["until"], given["subject"], given["path"], given["workers"], not given["no_cache"]
    )
    scanned = scan(options.workspace_from(given), wanted, progress)
    if given["as_json"] or given["form"] == "json":
        fields = dict(vars(scanned))
        print_json(results=fields.pop("entries"), **fields)
    else:
        draw = tables.as_markdown if given["form"] == "markdown" else tables.terminal
        click.echo(draw(scanned, given["everything"]))
    return Exit.OK
