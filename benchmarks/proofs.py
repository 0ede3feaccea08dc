"""Draws upstream fixes that have tests at random, and proves each with `backport apply --env`.

python benchmarks/proofs.py CLONE --to 4ff865c38 --package vllm --log vllm.jsonl
python benchmarks/proofs.py CLONE --to 8905cbd42 --package python/sglang --log sglang.jsonl

A fix says so in its subject, changes the package's Python, and adds or changes a test file. It is applied to its
parent, or with --days-older to a tree of that age. No model is downloaded. A run goes on where its log ends.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from backport.model.roles import is_in_test_suite, is_pytest_file
from measure import BACKPORT, borrow, git

DAY = 24 * 3600
SAYS_FIX = re.compile(r"\b(bug ?)?fix(es|ed)?\b", re.IGNORECASE)


def fixes_with_tests(clone: Path, tip: str, package: str) -> list[str]:
    """Those of the six months up to `tip`, newest first."""
    since = f"--since={committed_at(clone, tip) - 182 * DAY}"
    log = git(
        clone,
        "log",
        "--first-parent",
        "--no-renames",
        "--diff-filter=AM",
        "--name-only",
        "--format=%x00%H %s",
        since,
        tip,
    )
    found = []
    for entry in log.split("\0")[1:]:
        heading, *paths = entry.splitlines()
        commit, _, subject = heading.partition(" ")
        code = [path for path in paths if path.startswith(f"{package}/") and not is_in_test_suite(path)]
        if SAYS_FIX.search(subject) and any(path.endswith(".py") for path in code) and any(map(is_pytest_file, paths)):
            found.append(commit)
    return found


def committed_at(clone: Path, commit: str) -> int:
    return int(git(clone, "log", "-1", "--format=%ct", commit))


def prove(clone: Path, commit: str, days_older: int, timeout: str) -> dict[str, Any]:
    before = f"--before={committed_at(clone, commit) - days_older * DAY}"
    base = git(clone, "rev-list", "-1", "--first-parent", before, f"{commit}^")
    with tempfile.TemporaryDirectory() as folder:
        repo = borrow(clone, Path(folder, "fork"))
        git(repo, "branch", "fork", base)
        command = [BACKPORT, "apply", commit, "--from", str(clone), "--onto", "fork", "--dry-run", "--json"]
        start = time.perf_counter()
        offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
        done = subprocess.run([*command, "--env", "--timeout", timeout], cwd=repo, env=offline, capture_output=True)
    answer = json.loads(done.stdout)
    result = answer["results"][0] if answer.get("results") else {"status": "refused", "proof": "", "answer": answer}
    return {"commit": commit, "base": base, "seconds": time.perf_counter() - start, "result": result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--to", required=True, help="upstream's newest commit")
    parser.add_argument("--package", required=True, help="the package's folder in the repository")
    parser.add_argument("--log", required=True, type=Path, help="gets one JSON line for each fix")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commits", nargs="+", help="prove these, and draw none")
    parser.add_argument("--skip", nargs="+", default=[], help="commits not to draw")
    parser.add_argument("--days-older", type=int, default=0)
    parser.add_argument("--timeout", default="120", help="seconds for each test")
    options = parser.parse_args()
    clone = options.clone.resolve()

    commits = options.commits
    if not commits:
        pool = fixes_with_tests(clone, options.to, options.package)
        shuffled = random.Random(options.seed).sample(pool, len(pool))
        commits = [commit for commit in shuffled if not commit.startswith(tuple(options.skip))][: options.count]
        print(f"drew {len(commits)} of {len(pool)}", flush=True)
    options.log.touch()
    rows = [json.loads(line) for line in options.log.read_text().splitlines()]
    for commit in (commit for commit in commits if all(row["commit"] != commit for row in rows)):
        rows.append(prove(clone, commit, options.days_older, options.timeout))
        with options.log.open("a") as log:
            print(json.dumps(rows[-1]), file=log)
        result = rows[-1]["result"]
        print(commit[:10], result["status"], result["proof"], result.get("evidence", {}).get("summary"), flush=True)
    for (status, proof), count in Counter((row["result"]["status"], row["result"]["proof"]) for row in rows).items():
        print(f"{count:4} {status} {proof}")


if __name__ == "__main__":
    main()
