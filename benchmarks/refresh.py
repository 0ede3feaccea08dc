"""Refreshes real patches, and counts the files that are carried, beside `git apply` and `git merge-file`.

    python benchmarks/refresh.py FOLDER... [-p N]

Each folder has `old.patch`, and the two releases as the folders `old` and `new`. The new patch and its rejects are
left in its `refreshed`. The peers get one file at a time. It is an error if `git apply` refuses a new patch, or if
the answer does not name a file of the old one.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from backport.model.change import FileChange
from backport.patch.diffs import format_diff
from backport.patch.patchfile import read_described
from backport.patch.patchfile.images import apply_with_offsets


def git_takes(patch: bytes, release: Path, strip: int) -> bool:
    """The ceiling keeps git from finding a repository above the release, in which it would skip every file."""
    env = {**os.environ, "GIT_CEILING_DIRECTORIES": str(release.resolve().parent)}
    command = ["git", "apply", "--check", f"-p{strip}"]
    return not subprocess.run(command, input=patch, cwd=release, env=env, capture_output=True, check=False).returncode


def merge_file_takes(file: FileChange, folder: Path) -> bool:
    old, new = folder / "old" / file.path, folder / "new" / file.path
    if not file.old_path or not file.new_path or not new.is_file():
        return git_takes(format_diff([file]), folder / "new", 1)
    patched = apply_with_offsets(file.hunks, old.read_bytes())
    if not isinstance(patched, bytes):
        sys.exit(f"{folder}: the patch does not fit {old}")
    with tempfile.NamedTemporaryFile() as theirs:
        Path(theirs.name).write_bytes(patched)
        command = ["git", "merge-file", "-p", str(new), str(old), theirs.name]
        return not subprocess.run(command, capture_output=True, check=False).returncode


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, strip: int) -> Counter[str]:
    shutil.rmtree(folder / "refreshed", ignore_errors=True)
    command = [sys.executable, "-m", "backport", "refresh", "old.patch", "--base", "old", "-C", "new", f"-p{strip}"]
    started, used = time.perf_counter(), processor_seconds()
    done = subprocess.run([*command, "--output", "refreshed", "--json"], cwd=folder, capture_output=True, check=False)
    timing = f"{time.perf_counter() - started:.1f} s, {processor_seconds() - used:.1f} s of processor time"
    if done.returncode > 1:
        sys.exit(f"{folder}: {done.stderr.decode()}")
    (folder / "refreshed/answer.json").write_bytes(done.stdout)
    answer = json.loads(done.stdout)["patches"][0]

    commits = read_described((folder / "old.patch").read_bytes(), "old.patch", strip)
    files = [file for commit in commits for file in commit.change.files]
    if [file.path for file in files] != [report["path"] for report in answer["files"]]:
        sys.exit(f"{folder}: the answer does not name every file of the old patch")
    if not git_takes((folder / answer["output"]).read_bytes(), folder / "new", strip):
        sys.exit(f"{folder}: git apply refuses the new patch")

    failing = {problem["path"] for problem in answer["check_failures"]}
    counts = Counter(report["outcome"] for report in answer["files"])
    counts["files"] = len(files)
    counts["carried"] = len(files) - counts["rejected"]
    counts["needs review"] = sum(report["needs_review"] for report in answer["files"])
    counts["broken"] = sum(not failing.isdisjoint(report["written"]) for report in answer["files"])
    counts["git apply"] = sum(git_takes(format_diff([file]), folder / "new", 1) for file in files)
    counts["git merge-file"] = sum(merge_file_takes(file, folder) for file in files)
    print(f"{folder.name}: {timing}\n  {summary(counts)}", flush=True)
    return counts


def summary(counts: Counter[str]) -> str:
    columns = ("files", "git apply", "git merge-file", "carried", "kept", "moved", "dropped", "needs review", "broken")
    return ", ".join(f"{column} {counts[column]}" for column in columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-p", dest="strip", type=int, default=1, help="the strip level from the patch to the releases")
    args = parser.parse_args()
    print(f"all: {summary(sum((measure(folder, args.strip) for folder in args.folders), Counter()))}")


if __name__ == "__main__":
    main()
