"""backport audit"""

from __future__ import annotations

from pathlib import Path

import click

from backport.cli import options
from backport.cli.common import (
    FOLDER,
    adapter_option,
    json_option,
    patches_option,
    print_json,
)
from backport.cli.options import ForkOptions
from backport.errors import Exit


@click.command("audit")
@options.fork_options(
    click.option("--records", type=FOLDER, help="Also read the records kept in this folder."),
    patches_option,
    adapter_option,
    options.from_option,
)
@click.option(
    "--key",
    "key_files",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="PUBLIC_KEY",
    help="Trust the keys in this file. Every record must then be signed by a trusted key.",
)
@click.option("--require-signed", is_flag=True, help="Make an unsigned record a finding.")
@json_option
def command(fork: ForkOptions, key_files: tuple[Path, ...], require_signed: bool, as_json: bool) -> int:
    """List the fixes that a fork carries, and check their records and that each is still in the code.

    Works offline, writes nothing, and runs no code from the fork or a patch set. Exits 1 on a finding.
    """
    from msgspec.structs import asdict

    from backport.flows.audit import audit
    from backport.provenance.signing import load_public_keys
    from backport.render.audit import print_audit

    keys = [key for path in key_files for key in load_public_keys(path)]
    outcome = audit(fork.open(), keys, require_signed)
    if as_json:
        print_json(**asdict(outcome))
    else:
        print_audit(outcome)
    return Exit.STOPPED if outcome.findings else Exit.OK
