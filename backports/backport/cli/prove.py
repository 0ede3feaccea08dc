"""backport prove"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import after_writing, json_option, print_json
from backport.cli.options import ForkOptions, RunOptions, WriteOptions


@click.command("prove")
@options.fixes_argument
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option, *options.SELECTION, *options.PATCH_FILES)
@options.test_option
@options.test_writer_option
@options.run_options(options.sanitize_option)
@options.write_options
@json_option
def command(
    fixes: tuple[str, ...],
    fork: ForkOptions,
    tests: tuple[str, ...],
    test_writer: str | None,
    running: RunOptions,
    writing: WriteOptions,
    as_json: bool,
) -> int:
    """Prove a fix that the fork has already. It writes a record of each proof, and no code.

    The fix is taken out in a scratch copy for the red run. Exits 0 if all are proven or not-affected, 1 if one is
    missing, 3 if one is not proven, and 4 if a patch set's regression could not run. Without FIX, it takes the same
    fixes as `status`.
    """
    from backport.decide.results import prove_exit_code
    from backport.flows.testing.prove import prove
    from backport.model.values import replace
    from backport.render.results import print_results

    wanted = replace(writing.for_flows(), tests=tests, test_writer=test_writer)
    results = prove(fork.open(), fixes, wanted, running.for_proofs())
    with after_writing():
        if as_json:
            print_json(results=results)
        else:
            print_results(results)
    return prove_exit_code(results)
