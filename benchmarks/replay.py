"""Replays backports that maintainers made, with `backport` and its peers, and compares each result with theirs.

    python benchmarks/replay.py CLONE [--revision BRANCH]      the branch's commits that say "cherry picked from"
    python benchmarks/replay.py FOLDER --cases FILE            JSON lines: repo, upstream, base and human

With --cases, FOLDER holds each clone as OWNER/NAME, NAME or OWNER+NAME/repo. The clones are only read.
A case is hard if `git cherry-pick` conflicts in its sources. A result matches if its sources, tests aside, are the
maintainer's but for layout and comments.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from replay_cases import Case, git, listed, picked, same_code
from replay_tools import Bench, tools

Row = dict[str, Any]
OUTCOMES = ("match", "differs", "stopped", "crashed")


def replay(case: Case, presence: bool) -> Row | None:
    """None for a fix that changes no source."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(case, Path(scratch))
        if not bench.paths:
            return None
        row: Row = {"case": case.name, "tools": {}}
        for name, tool in tools().items():
            attempt = tool(bench)
            if attempt.tree is None:
                outcome = "crashed" if attempt.status == "crashed" else "stopped"
            else:
                outcome = "match" if same_code(bench.folder, attempt.tree, case.human) else "differs"
            row["tools"][name] = {"outcome": outcome, **asdict(attempt)}
        row["kind"] = "hard" if row["tools"]["git cherry-pick"]["outcome"] == "stopped" else "clean"
        if presence:
            row["onto result"] = bench.backport(case.human).status
        return row


def report(rows: list[Row]) -> None:
    for kind in ("hard", "clean"):
        if not (chosen := [row["tools"] for row in rows if row["kind"] == kind]):
            continue
        columns = [
            f"{len(chosen)} {kind} cases",
            *OUTCOMES,
            "median s",
            "median CPU s",
            "most CPU s",
            "most s",
            "most MB",
        ]
        print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        for name in chosen[0]:
            outcome, wall, cpu, memory = (
                [one[name][key] for one in chosen] for key in ("outcome", "wall", "cpu", "megabytes")
            )
            cells = [f"{outcome.count(one)} ({outcome.count(one) / len(chosen):.1%})" for one in OUTCOMES]
            cells += [
                f"{value:.2f}" for value in (statistics.median(wall), statistics.median(cpu), max(cpu), max(wall))
            ]
            print(f"| {' | '.join([name, *cells])} | {max(memory):.0f} |")
    print("\nOnto the base:", _shares([row["tools"]["backport"]["status"] for row in rows]))
    if "onto result" in rows[0]:
        print("Onto the maintainer's result:", _shares([row["onto result"] for row in rows]))


def _shares(statuses: list[str]) -> str:
    return ", ".join(f"{name} {count} ({count / len(statuses):.1%})" for name, count in Counter(statuses).most_common())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--revision", default="HEAD")
    parser.add_argument("--limit", type=int, help="at most this many cases")
    parser.add_argument("--presence", action="store_true", help="also apply each fix onto the maintainer's result")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="a JSON line for each case")
    options = parser.parse_args()
    if not options.folder.is_dir() or (options.cases and not options.cases.is_file()):
        parser.error("the folder or the file of cases does not exist")
    if not options.cases and not git(options.folder, "rev-parse", "-q", "--verify", options.revision, check=False):
        parser.error(f"{options.folder} is no clone with the revision {options.revision}")
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_LITERAL_PATHSPECS": "1"}
    warnings.simplefilter("ignore")  # About the syntax of the code that is compared.
    cases = listed(options.cases, options.folder) if options.cases else picked(options.folder, options.revision)
    rows = []
    with options.log.open("w", buffering=1) as log:
        for case in itertools.islice(cases, options.limit):
            try:
                row = replay(case, options.presence)
            except subprocess.CalledProcessError as error:
                print(
                    f"{case.name} is left out: {error.stderr.decode(errors='replace')[:200].strip()}", file=sys.stderr
                )
                continue
            if row:
                rows.append(row)
                print(json.dumps(row), file=log)
    if not rows:
        raise SystemExit("found no backport to replay")
    report(rows)


if __name__ == "__main__":
    main()
