"""backport verify"""

from __future__ import annotations

import click

from backport.cli import options
from backport.cli.common import (
    json_option,
    print_json,
)
from backport.cli.options import ForkOptions, RunOptions


@click.command("verify")
@options.fixes_argument
@options.fork_options(*options.WHERE_THINGS_ARE, options.from_option, *options.SELECTION, *options.PATCH_FILES)
@options.run_options(options.sanitize_option)
@click.option("--allow-untested", is_flag=True, help="Let a fix pass that is present and has no test.")
@options.test_option
@options.sign_option
@json_option
def command(
    fixes: tuple[str, ...],
    fork: ForkOptions,
    running: RunOptions,
    allow_untested: bool,
    tests: tuple[str, ...],
    key: str | None,
    as_json: bool,
) -> int:
    """Check that each fix is present and its regression passes. It writes nothing into the fork.

    Exits 0 if all are green or not-affected, 1 if one is missing or outdated, 3 if one is present and red, and
    otherwise 4 if a test could not run or there is none.
    Without FIX, it takes the same fixes as `status`.
    """
    from backport.decide.results import verify_exit_code
    from backport.flows.options import ApplyOptions
    from backport.flows.verify import verify
    from backport.render.results import print_results

    wanted = ApplyOptions(commit=False, tests=tests, key=key, command=options.command_line())
    results = verify(fork.open(), fixes, wanted, running.for_proofs())
    missing = ", ".join(result.fix for result in results if result.status in ("applies", "outdated"))
    if as_json:
        print_json(results=results)
    else:
        print_results(results, missing and f"The fork lacks {missing}. `backport apply` carries a fix in.")
    return verify_exit_code(results, allow_untested=allow_untested)
