"""Prints the table of docs/performance.md: time and memory, each beside a peer in the same run.

    python benchmarks/speed.py --vllm CLONE --clones FOLDER --cases FILE --earlier PYTHON
    python benchmarks/speed.py series file      only these rows

A row whose option is not given is left out. The clones are only read.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import everyday
import scale
import scan
from measure import Row

HEADER = "| `backport` | Seconds | Peak MB | Peer | Seconds | Ratio |\n| --- | ---: | ---: | --- | ---: | ---: |"


def benchmarks(options: argparse.Namespace) -> dict[str, Callable[[Path], list[Row]] | None]:
    """Each takes a scratch folder. None stands for one that lacks its options."""

    def hard_cases(folder: Path) -> list[Row]:
        return everyday.hard_cases(folder, options.clones, options.cases, options.earlier, options.every)

    def first_scan(folder: Path) -> list[Row]:
        return scan.twice(folder, options.vllm, options.fork, options.to, options.subject)

    return {
        "help": everyday.show_help,
        "release": everyday.on_a_release,
        "hard": hard_cases if options.clones and options.cases and options.earlier else None,
        "series": scale.series,
        "file": scale.long_file,
        "files": scale.many_files,
        "audit": scale.audit,
        "scan": first_scan if options.vllm else None,
    }


def as_line(row: Row) -> str:
    ours, theirs = row.cost, row.peer_cost
    cells = [row.name, _seconds(ours.seconds), f"{ours.megabytes:.0f}", row.peer, _seconds(theirs.seconds)]
    return f"| {' | '.join(cells)} | {ours.seconds / theirs.seconds:.2f} |"


def _seconds(value: float) -> str:
    return f"{value:.{3 if value < 0.1 else 2 if value < 10 else 0}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help="help, release, hard, series, file, files, audit or scan")
    parser.add_argument("--vllm", type=Path, help="for scan: a clone with upstream's history")
    parser.add_argument("--fork", default="079781177a", help="for scan: the commit that stands for the fork")
    parser.add_argument("--to", default="4ff865c38", help="for scan: upstream's newest commit")
    parser.add_argument("--subject", default="[Bugfix]", help="for scan: the text that marks a fix")
    parser.add_argument("--clones", type=Path, help="for hard: the folder of clones, as for replay.py")
    parser.add_argument("--cases", type=Path, help="for hard: the cases, as for replay.py, each with its `set`")
    parser.add_argument("--earlier", help="for hard: a Python that has the release to compare with")
    parser.add_argument("--every", type=int, default=4, metavar="N", help="for hard: take every Nth case (4)")
    options = parser.parse_args()
    ready = {name: benchmark for name, benchmark in benchmarks(options).items() if benchmark}
    if lacking := [name for name in options.rows if name not in ready]:
        parser.error(f"there is no row `{lacking[0]}`, or its options are missing")
    if not options.rows and (left_out := [name for name in benchmarks(options) if name not in ready]):
        print(f"left out, for lack of options: {', '.join(left_out)}", file=sys.stderr)
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    print(HEADER)
    for name in options.rows or ready:
        with tempfile.TemporaryDirectory() as folder:
            print(*map(as_line, ready[name](Path(folder))), sep="\n", flush=True)


if __name__ == "__main__":
    main()
