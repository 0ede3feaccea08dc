"""backport verify"""

from __future__ import annotations

from typing import Any

import click

from backport.cli import options
from backport.cli.common import device_option, python_option


@click.command("verify")
@options.fixes_argument
@options.workspace_options
@options.from_option
@options.selection_options
@python_option
@device_option
@options.sanitize_option
@options.timeout_option
@options.sign_option
def command(**given: Any) -> int:
    """Check that each fix is present and its regression passes. It writes nothing into the fork.

    Exits 0 if all are green or not-affected, 1 if one is missing or outdated, 3 if one is present and red, and 4 if
    a test could not run. Without FIX, it takes the same fixes as `status`.
    """
    from backport.flows.options import ApplyOptions
    from backport.flows.verify import exit_code, verify
    from backport.render.results import print_results

    wanted = ApplyOptions(commit=False, key=given["key"], command=options.command_line())
    results = verify(options.workspace_from(given), given["fixes"], wanted, options.proving_from(given))
    missing = [result.fix for result in results if result.status in ("applies", "outdated")]
    closing = f"The fork lacks {', '.join(missing)}. `backport apply` carries a fix in." if missing else ""
    print_results(results, given["as_json"], closing=closing)
    return exit_code(results)
