"""The rows of speed.py for large inputs, in generated repositories, beside git doing the nearest thing."""

from __future__ import annotations

from pathlib import Path

from measure import BACKPORT, Cost, Row, git, measure, median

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


def side_by_side(repo: Path, ours: list[object], peer: list[object], times: int = 1) -> tuple[Cost, Cost]:
    """Each run starts from the branch `fork`."""

    def run(*command: object) -> Cost:
        git(repo, "checkout", "-qB", "work", "fork")
        return measure(*command, cwd=repo)

    own, theirs = zip(*((run(BACKPORT, *ours), run(*peer)) for _ in range(times)), strict=True)
    return median(own), median(theirs)


def long_file(folder: Path, lines: int = 120_000) -> list[Row]:
    """A hunk in every 600 lines, each beside an edit of the fork's. Git has to be told to take a side."""
    repo = start(folder, {"big.py": module(lines // 6)})
    commit(repo, {"big.py": module(lines // 6, fixed=100)})
    git(repo, "checkout", "-q", "fork")
    commit(repo, {"big.py": module(lines // 6, drifted=50)})
    peer: list[object] = ["git", "cherry-pick", "-Xtheirs", "main"]
    ours, theirs = side_by_side(repo, ["apply", "--no-verify", "main", "--from", "."], peer)
    return [Row(f"`apply`, {lines // 600} conflicts in {lines:,} lines", ours, "`git cherry-pick -Xtheirs`", theirs)]


def many_files(folder: Path, count: int = 1000) -> list[Row]:
    names = [f"pkg/part{number % 30}/file{number}.py" for number in range(count)]
    repo = start(folder, {name: f"# {name}\n{module(20)}" for name in names})
    commit(repo, {name: f"# {name}\n{module(20, fixed=10)}" for name in names})
    (patch := folder / "fix.patch").write_text(git(repo, "format-patch", "-1", "--stdout") + "\n")
    ours, theirs = side_by_side(repo, ["apply", "--no-verify", patch], ["git", "am", patch])
    return [Row(f"`apply`, a patch of {count:,} files", ours, "`git am`", theirs)]


def _series(folder: Path, count: int, files: int) -> tuple[Path, list[Path]]:
    names = [f"pkg/part{number % 30}/file{number}.py" for number in range(files)]
    patches = [folder / f"{number}.patch" for number in range(count)]
    config = {"backport.yaml": f"series: {[f'../{patch.name}' for patch in patches]}\n"}
    repo = start(folder, config | {name: f"SIZE = {number}\n" for number, name in enumerate(names)})
    for number, (name, patch) in enumerate(zip(names, patches, strict=False)):
        head = f"From: Author <author@example.com>\nSubject: Fix {number}\n\n---\n--- a/{name}\n+++ b/{name}\n"
        patch.write_text(f"{head}@@ -1 +1 @@\n-SIZE = {number}\n+SIZE = {number + 1}\n")
    git(repo, "checkout", "-q", "fork")
    return repo, patches


def series(folder: Path, count: int = 200, files: int = 2000, verified: int = 10) -> list[Row]:
    """Without --no-verify, each fix that has no test gets its modules imported in a copy of the fork."""
    repo, patches = _series(folder, count, files)
    ours, theirs = side_by_side(repo, ["apply", "--no-verify"], ["git", "am", *patches], times=3)
    imported, few = side_by_side(repo, ["apply", *patches[:verified]], ["git", "am", *patches[:verified]])
    return [
        Row(f"`apply`, {count} patches on a fork of {files:,} files", ours, "`git am`", theirs),
        Row(f"`apply`, {verified} of them, and importing what each changes", imported, "`git am`", few),
    ]


def audit(folder: Path, count: int = 1000) -> list[Row]:
    """A signed record for each of as many fixes. The peer only hashes them."""
    repo, _ = _series(folder, count, files=2000)
    measure("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    measure(BACKPORT, "apply", "--no-verify", "--sign", folder / "key", cwd=repo)
    records = sorted(path.relative_to(repo) for path in repo.glob(".backport/*.json"))
    ours, theirs = side_by_side(repo, ["audit", "--key", folder / "key.pub"], ["git", "hash-object", *records])
    return [Row(f"`audit`, {count:,} signed records", ours, "`git hash-object`", theirs)]
