"""Time and memory at the usual size and at ten times that, beside git doing the nearest thing.

python benchmarks/scale.py [file | files | series | audit]...
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import BACKPORT, Cost, git, measure

FUNCTION = "def step_{0}(rows):\n    size = len(rows) + {0}\n    limit = size * 2\n    return limit\n\n\n"


def module(count: int, fixed: int = 0, drifted: int = 0) -> str:
    """Every `fixed`th function has the fix, and every `drifted`th an edit of the fork's on the line above."""
    parts = [FUNCTION.format(number) for number in range(count)]
    for every, old, new in ((fixed, "size * 2", "max(size, 1) * 2"), (drifted, "len(rows)", "len(list(rows))")):
        for number in range(0, count, every) if every else ():
            parts[number] = parts[number].replace(old, new)
    return "".join(parts)


def commit(repo: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Fix")


def start(folder: Path, files: dict[str, str]) -> Path:
    git(folder, "init", "-q", "-b", "main", "repo")
    git(folder / "repo", "config", "user.name", "Benchmark")
    git(folder / "repo", "config", "user.email", "benchmark@example.com")
    commit(folder / "repo", files)
    git(folder / "repo", "branch", "fork")
    return folder / "repo"


def side_by_side(repo: Path, ours: list[object], peer: list[object]) -> tuple[Cost, Cost]:
    git(repo, "checkout", "-qb", "peer")
    theirs = measure(*peer, cwd=repo)
    git(repo, "checkout", "-q", "fork")
    return measure(BACKPORT, *ours, cwd=repo), theirs


def long_file(folder: Path, lines: int) -> tuple[Cost, Cost]:
    """A hunk in every 600 lines, each beside an edit of the fork's. Git has to be told to take a side."""
    repo = start(folder, {"big.py": module(lines // 6)})
    commit(repo, {"big.py": module(lines // 6, fixed=100)})
    git(repo, "checkout", "-q", "fork")
    commit(repo, {"big.py": module(lines // 6, drifted=50)})
    return side_by_side(repo, ["apply", "main", "--from", "."], ["git", "cherry-pick", "-Xtheirs", "main"])


def many_files(folder: Path, count: int) -> tuple[Cost, Cost]:
    names = [f"pkg/part{number % 30}/file{number}.py" for number in range(count)]
    repo = start(folder, {name: f"# {name}\n{module(20)}" for name in names})
    commit(repo, {name: f"# {name}\n{module(20, fixed=10)}" for name in names})
    (folder / "fix.patch").write_text(git(repo, "format-patch", "-1", "--stdout") + "\n")
    git(repo, "checkout", "-q", "fork")
    return side_by_side(repo, ["apply", folder / "fix.patch"], ["git", "am", folder / "fix.patch"])


def _series(folder: Path, count: int) -> tuple[Path, list[Path]]:
    """The fork has 5,000 files, about as many as an engine, however long the series is."""
    names = [f"pkg/part{number % 30}/file{number}.py" for number in range(5000)]
    patches = [folder / f"{number}.patch" for number in range(count)]
    config = {"backport.yaml": f"series: {[f'../{patch.name}' for patch in patches]}\n"}
    repo = start(folder, config | {name: f"SIZE = {number}\n" for number, name in enumerate(names)})
    for number, (name, patch) in enumerate(zip(names, patches, strict=False)):
        head = f"From: Author <author@example.com>\nSubject: Fix {number}\n\n---\n--- a/{name}\n+++ b/{name}\n"
        patch.write_text(f"{head}@@ -1 +1 @@\n-SIZE = {number}\n+SIZE = {number + 1}\n")
    git(repo, "checkout", "-q", "fork")
    return repo, patches


def series(folder: Path, count: int) -> tuple[Cost, Cost]:
    repo, patches = _series(folder, count)
    return side_by_side(repo, ["apply"], ["git", "am", *patches])


def audit(folder: Path, count: int) -> tuple[Cost, Cost]:
    """A signed record for each of as many fixes. The peer only hashes them."""
    repo, _ = _series(folder, count)
    measure("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    measure(BACKPORT, "apply", "--no-commit", "--sign", folder / "key", cwd=repo)
    commit(repo, {})
    records = sorted(path.relative_to(repo) for path in repo.glob(".backport/*.json"))
    return side_by_side(repo, ["audit", "--key", folder / "key.pub"], ["git", "hash-object", *records])


CASES: dict[str, tuple[Callable[[Path, int], tuple[Cost, Cost]], int, str]] = {
    "file": (long_file, 12_000, "lines in a file"),
    "files": (many_files, 100, "files in a patch"),
    "series": (series, 50, "fixes in a series"),
    "audit": (audit, 500, "records to audit"),
}


def main() -> None:
    for name in sys.argv[1:] or CASES:
        run, usual, unit = CASES[name]
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                ours, peer = run(Path(folder), size)
            print(f"{size:8,} {unit:18}{ours.seconds:7.2f} s {ours.megabytes:5.0f} MB   git {peer.seconds:5.2f} s")


if __name__ == "__main__":
    main()
