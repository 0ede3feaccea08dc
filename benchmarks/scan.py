"""Times `backport scan`, twice, beside a shell loop of `git cherry-pick --no-commit` and reset over the same commits.

python benchmarks/scan.py CLONE --fork 079781177a --to 4ff865c38 --subject '[Bugfix]'
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from measure import BACKPORT, borrow, git, measure

LOOP = 'for commit; do git cherry-pick --no-commit "$commit"; git reset -q --hard; done'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--fork", required=True, help="the commit that stands for the fork")
    parser.add_argument("--to", required=True, help="upstream's newest commit")
    parser.add_argument("--subject", default="[Bugfix]")
    options = parser.parse_args()
    fork, tip = (git(options.clone, "rev-parse", name) for name in (options.fork, options.to))

    with tempfile.TemporaryDirectory() as folder:
        os.environ["BACKPORT_CACHE"] = f"{folder}/cache"
        repo = borrow(options.clone, Path(folder, "fork"))
        git(repo, "checkout", "-qb", "fork", fork)
        git(repo, "branch", "upstream", tip)
        scan = [BACKPORT, "scan", "--from", ".", "--subject", options.subject, "--json"]
        for name in ("backport scan", "again"):
            cost = measure(*scan, cwd=repo, whole_tree=True)
            print(f"{name:16}{cost.seconds:7.1f} s {cost.megabytes:6.0f} MB", flush=True)
        entries = json.loads(subprocess.run(scan, cwd=repo, check=True, capture_output=True).stdout)["results"]
        cost = measure("sh", "-c", LOOP, "sh", *(entry["upstream"] for entry in entries), cwd=repo, whole_tree=True)
        print(f"{'git cherry-pick':16}{cost.seconds:7.1f} s {cost.megabytes:6.0f} MB")
        print(len(entries), "commits:", dict(Counter(entry["status"] for entry in entries).most_common()))


if __name__ == "__main__":
    main()
