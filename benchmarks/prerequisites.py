"""Carries upstream fixes onto older upstream trees, alone and with their prerequisites, beside git.

    python benchmarks/prerequisites.py CLONE PAIRS [--log FILE]

Each line of PAIRS is a JSON object with the commit ids `upstream` (the fix) and `base` (the older tree). Only
source is carried, without tests and docs.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from backport.model.roles import is_product
from measure import BACKPORT, borrow, git


def carry(clone: Path, pair: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        repo, fix = borrow(clone, Path(folder), "--bare"), pair["upstream"]
        git(repo, "branch", "upstream", fix)
        paths = filter(is_product, git(repo, "diff", "--name-only", f"{fix}^", fix).splitlines())
        command = [BACKPORT, "apply", fix, "--from", ".", "--onto", pair["base"], "--dry-run", "--no-verify", "--json"]
        command += ["--with-prerequisites", *(f"--include={path}" for path in paths)]
        results = json.loads(subprocess.run(command, cwd=repo, capture_output=True, check=False).stdout)["results"]
        # With the fix's parent as the only merge base, git's merge is its cherry-pick.
        ours = git(repo, "commit-tree", "-p", f"{fix}^", "-m", "Fork", f"{pair['base']}^{{tree}}")
        merged = subprocess.run(["git", "merge-tree", "--write-tree", ours, fix], cwd=repo, capture_output=True)
    status, extra = results[-1]["status"], len(results) - 1
    outcome = f"lands after {extra} more" if status == "applies" else status
    return {**pair, "cherry-pick": "conflicts" if merged.returncode else "merges", "outcome": outcome, "all": results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--log", type=Path, help="write each pair's results here")
    options = parser.parse_args()
    pairs = [json.loads(line) for line in options.pairs.read_text().splitlines()]
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(lambda pair: carry(options.clone, pair), pairs))
    if options.log:
        options.log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for (peer, outcome), count in sorted(Counter((row["cherry-pick"], row["outcome"]) for row in rows).items()):
        print(f"git {peer:10} backport {outcome:20}{count:4}")


if __name__ == "__main__":
    main()
