"""Looks for faulty copies of upstream's latest fixes in a fork, beside `git grep` for the lines that each fix removes.

python benchmarks/copies.py CLONE FORK_COMMIT UPSTREAM_COMMIT [--fixes N] [--path PATH ...]

The clone has both commits, and the fork has merged upstream's, so it has the fixes.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import time
from pathlib import Path

from backport.model.change import Change
from backport.model.roles import is_product
from backport.plan.copies import find_faulty_copies
from backport.read.commits import fix_of_commit
from backport.read.trees import GitTree
from backport.syntax.languages import LANGUAGES, language_of
from backport.system.git import Git

SHORTEST_LINE = 20


def files_with_removed_lines(clone: Path, fork: str, change: Change) -> list[str]:
    removed: set[bytes] = set()
    for file in change.files:
        if is_product(file.path) and language_of(file.path):
            old, new = ({line.strip() for line in (image or b"").splitlines()} for image in (file.old, file.new))
            removed |= {line for line in old - new if len(line) >= SHORTEST_LINE}
    if not removed:
        return []
    sources = [f"*{suffix}" for language in LANGUAGES for suffix in language.suffixes]
    command = ["git", "grep", "-l", "-F", "-f", "-", fork, "--", *sources]
    found = subprocess.run(command, cwd=clone, input=b"\n".join(removed), capture_output=True, check=False)
    return [path for line in found.stdout.decode().splitlines() if is_product(path := line.partition(":")[2])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("fork")
    parser.add_argument("upstream")
    parser.add_argument("--fixes", type=int, default=60)
    parser.add_argument("--path", nargs="*", default=[], help="take only the fixes that change these paths")
    options = parser.parse_args()
    git = Git(options.clone)
    fork, upstream = (
        GitTree(git, git.run("rev-parse", one).decode().strip()) for one in (options.fork, options.upstream)
    )
    log = git.run("log", "--format=%H %s", upstream.commit, "--", *options.path).decode().splitlines()
    commits = [line.split()[0] for line in log if "fix" in line.lower()][: options.fixes]

    ours, theirs, copies, files = [], [], 0, 0
    for commit in commits:
        changes = fix_of_commit(git, commit).changes
        started = time.perf_counter()
        found = find_faulty_copies(changes, fork, upstream)
        between = time.perf_counter()
        files += len(files_with_removed_lines(options.clone, fork.commit, changes[0]))
        ours.append(between - started)
        theirs.append(time.perf_counter() - between)
        copies += len(found)
        for copy in found:
            print(f"{commit[:10]}  {copy.path}:{copy.line}  {copy.definition}, a copy of {copy.copy_of}", flush=True)
    for name, seconds, named in (("backport", ours, f"{copies} functions"), ("git grep", theirs, f"{files} files")):
        times = f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"
        print(f"{name}: {named} for {len(commits)} fixes; {times}")


if __name__ == "__main__":
    main()
