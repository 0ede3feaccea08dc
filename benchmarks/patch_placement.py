"""Places real hunks in files that have drifted, beside `git apply` and GNU patch.

    python benchmarks/patch_placement.py CLONE [--commits 400] [--distance 600] [--revision HEAD] [--keep FOLDER]

Each file of a commit's diff goes onto the same file some commits earlier, which lacks the change, and some commits
later, which has it. The right answer is that of `git merge-file` on the whole files, which no patch tool sees.
Files that have not drifted are left out, and so are those where that merge conflicts or the later file lost the change.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from backport.merge.hunks.place import place_hunks
from backport.patch.patchfile import read_patch
from backport.system.git import Git

PEERS = {"git apply": ("git", "apply", "fix.patch"), "GNU patch": ("patch", "-p1", "-N", "-s", "-f", "-i", "fix.patch")}


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    path: str
    patch: bytes
    fork: bytes
    right: bytes


def cases(git: Git, history: list[str], count: int, distance: int, scratch: Path) -> Iterator[Case]:
    span = range(distance, len(history) - distance)
    for index in span[:: max(len(span) // count, 1)][:count]:
        commit = history[index]
        paths = git.text("diff", "--name-only", "--diff-filter=M", "-z", f"{commit}^", commit).split("\0")[:-1]
        for number, path in enumerate(paths[:10]):
            revisions = [f"{commit}^", commit, history[index + distance], history[index - distance]]
            blobs = git.objects(f"{revision}:{path}" for revision in revisions)
            base, upstream, earlier, later = (blobs[f"{revision}:{path}"] for revision in revisions)
            if not base or not upstream or base == upstream or b"\0" in base:
                continue
            patch = git.run("diff", f"{commit}^", commit, "--", path)
            for kind, fork in (("lacks it", earlier), ("has it", later)):
                right = merge_file(scratch, fork, base, upstream) if fork and fork not in (base, upstream) else None
                if fork and right and (right == fork) == (kind == "has it"):
                    yield Case(f"{commit[:10]}-{number}-{kind[:3]}", kind, path, patch, fork, right)


def merge_file(scratch: Path, *images: bytes) -> bytes | None:
    for name, data in zip("abc", images, strict=True):
        (scratch / name).write_bytes(data)
    done = subprocess.run(["git", "merge-file", "-p", *"abc"], cwd=scratch, capture_output=True, check=False)
    return None if done.returncode else done.stdout


def answers(case: Case, scratch: Path) -> Iterator[tuple[str, bytes | None]]:
    yield "backport", place_hunks(case.path, read_patch(case.patch, case.name)[0].files[0].hunks, case.fork).data
    target = scratch / case.path
    target.parent.mkdir(parents=True, exist_ok=True)
    (scratch / "fix.patch").write_bytes(case.patch)
    for peer, command in PEERS.items():
        target.write_bytes(case.fork)
        done = subprocess.run(command, cwd=scratch, capture_output=True, check=False)
        yield peer, None if done.returncode else target.read_bytes()


def keep(case: Case, answer: bytes | None, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in {"fix.patch": case.patch, "fork": case.fork, "right": case.right, "answer": answer}.items():
        (folder / name).write_bytes(data or b"")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=400)
    parser.add_argument("--distance", type=int, default=600)
    parser.add_argument("--revision", default="HEAD")
    parser.add_argument("--keep", type=Path, help="Save the cases that backport does not get right here.")
    options = parser.parse_args()

    git = Git(options.clone)
    history = git.text("rev-list", "--first-parent", options.revision).split()
    totals: Counter[tuple[str, str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(git, history, options.commits, options.distance, Path(folder)):
            for tool, answer in answers(case, Path(folder)):
                verdict = "stopped" if answer is None else "right" if answer == case.right else "wrong"
                totals[case.kind, tool, verdict] += 1
                if options.keep and tool == "backport" and verdict != "right":
                    keep(case, answer, options.keep / verdict / case.name)
    print(f"{'The file':10}{'Tool':12}{'right':>8}{'stopped':>8}{'wrong':>8}")
    for kind in ("lacks it", "has it"):
        for tool in ("backport", *PEERS):
            print(f"{kind:10}{tool:12}", *(f"{totals[kind, tool, v]:7}" for v in ("right", "stopped", "wrong")))


if __name__ == "__main__":
    main()
