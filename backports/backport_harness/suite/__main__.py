"""`python -m backport_harness.suite --job FILE` runs the tests once, and `--serve` as often as the tool asks."""

from __future__ import annotations

import sys

from backport_harness.suite.run import run_job_file
from backport_harness.suite.warm import serve

if __name__ == "__main__":
    mode, argument = sys.argv[1:]
    if mode == "--serve":
        serve(supervisor_file=argument)
    else:
        run_job_file(argument)
