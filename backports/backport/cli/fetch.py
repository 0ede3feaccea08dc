"""backport fetch"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli.common import json_option, print_json, progress
from backport.errors import Exit
from backport.render.escape import visible


@click.command("fetch")
@click.argument("spec", metavar="pypi:NAME==VERSION")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--sha256", metavar="DIGEST", help="Take only the wheel or sdist that has this digest.")
@json_option
def command(spec: str, folder: Path, sha256: str | None, as_json: bool) -> int:
    """Get a release's sources as a plain folder.

    It asks the package index that pip is configured to use, and runs none of the package's code.
    """
    from backport.release.fetch import fetch_release

    release = fetch_release(spec, folder, progress, sha256)
    if as_json:
        print_json(results=[], release=release, folder=str(folder))
        return Exit.OK
    compiled = f", without {release.compiled_left_out:,} compiled ones" if release.compiled_left_out else ""
    against = "as pinned" if sha256 else "as the index states" if release.checked else "the index states none"
    click.echo(visible(f"{release.name} {release.version} is in {folder}: {release.files:,} files{compiled}"))
    click.echo(visible(f"  from    {release.filename}\n  sha256  {release.sha256} ({against})"))
    return Exit.OK
