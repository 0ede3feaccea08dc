"""Each tool's attempt at one backport, in a scratch repository that borrows the clone's objects."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from replay_cases import Case, git, sources

STOPS = ("conflict", "needs-prerequisite", "broken")


@dataclass
class Attempt:
    """`tree` is the result, or None if the tool stopped. Times and memory cover the tool's commands alone."""

    status: str = "conflict"
    tree: str | None = None
    wall: float = 0
    cpu: float = 0
    megabytes: float = 0

    def run(self, folder: Path, *command: str) -> tuple[int, bytes]:
        started = time.perf_counter()
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        self.wall += time.perf_counter() - started
        self.cpu += usage.ru_utime + usage.ru_stime
        self.megabytes = max(self.megabytes, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
        return process.returncode, output


class Bench:
    """No ref leads to the maintainer's result. The peers get the same files of the fix, and a sparse work tree."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case, self.folder = case, folder
        objects = git(case.clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        git(folder, "init", "-q", "--template=", f"--object-format={'sha1' if len(case.base) == 40 else 'sha256'}")
        (folder / ".git/objects/info/alternates").write_bytes(objects)
        (folder / ".git/info").mkdir()
        with (folder / ".git/config").open("a") as config:
            config.write("[user]\nname = Replay\nemail = replay@example.com\n[core]\nsparseCheckout = true\n")
        self.paths = sources(folder, f"{case.upstream}^", case.upstream)
        (folder / ".git/info/sparse-checkout").write_text("".join(f"/{path}\n" for path in self.paths))
        git(folder, "update-ref", "refs/heads/upstream", case.upstream)
        self.fix = self._sources_only() if self.paths else ""

    def _sources_only(self) -> str:
        parent, upstream = f"{self.case.upstream}^", self.case.upstream
        git(self.folder, "read-tree", parent)
        git(self.folder, "reset", "-q", upstream, "--", *self.paths)
        return git(self.folder, "commit-tree", "-p", parent, "-m", "Fix", self._staged()).decode().strip()

    def _staged(self) -> str:
        return git(self.folder, "write-tree", "--missing-ok").decode().strip()

    def _start(self) -> Attempt:
        (self.folder / ".git/index").unlink(missing_ok=True)
        for child in self.folder.iterdir():
            if child.name != ".git":
                shutil.rmtree(child) if child.is_dir() else child.unlink()
        (self.folder / ".git/HEAD").write_text(f"{self.case.base}\n")
        git(self.folder, "reset", "-q", "--hard")
        return Attempt()

    def _finish(self, attempt: Attempt, code: int) -> Attempt:
        if not code:
            git(self.folder, "add", "-Af", "--sparse")
            attempt.status, attempt.tree = "applied", self._staged()
        return attempt

    def backport(self, onto: str | None = None, python: str = sys.executable, branch: str | None = None) -> Attempt:
        attempt, onto = Attempt(), onto or self.case.base
        branch = branch or f"onto-{onto}"
        git(self.folder, "update-ref", "refs/heads/fork", onto)
        command = [python, "-m", "backport", "apply", self.case.upstream, "--from", ".", "--onto", "fork"]
        command += ["--branch", branch, "--no-verify", "--json", *(f"--include={path}" for path in self.paths)]
        try:
            attempt.status = json.loads(attempt.run(self.folder, *command)[1])["results"][0]["status"]
        except (ValueError, LookupError):
            attempt.status = "crashed"
        if attempt.status not in (*STOPS, "crashed"):
            attempt.tree = branch if attempt.status == "applied" else onto
        return attempt

    def cherry_pick(self, *options: str) -> Attempt:
        attempt = self._start()
        return self._finish(attempt, attempt.run(self.folder, "git", "cherry-pick", "-n", *options, self.fix)[0])

    def patch(self) -> Attempt:
        attempt = self._start()
        (self.folder / ".git/fix.patch").write_bytes(git(self.folder, "diff-tree", "-p", f"{self.fix}^", self.fix))
        command = ("patch", "-p1", "-f", "-l", "--fuzz=3", "--no-backup-if-mismatch", "-i", ".git/fix.patch")
        return self._finish(attempt, attempt.run(self.folder, *command)[0])

    def wiggle(self) -> Attempt:
        attempt = self._start()
        code, _ = attempt.run(self.folder, "git", "-c", "merge.conflictStyle=diff3", "cherry-pick", "-n", self.fix)
        stages = git(self.folder, "ls-files", "-uz").decode().split("\0")[:-1]
        paths = [row.partition("\t")[2] for row in stages]
        if paths and all(paths.count(path) == 3 for path in paths):
            code = 0
            for path in sorted(set(paths)):
                failed, merged = attempt.run(self.folder, "wiggle", "--merge", path)
                (self.folder / path).write_bytes(merged)
                code |= failed
        return self._finish(attempt, code)


def tools() -> dict[str, Callable[[Bench], Attempt]]:
    """Those that are installed."""
    known: dict[str, tuple[str, Callable[[Bench], Attempt]]] = {
        "backport": ("git", Bench.backport),
        "git cherry-pick": ("git", Bench.cherry_pick),
        "git cherry-pick -Xtheirs": ("git", lambda bench: bench.cherry_pick("-Xtheirs")),
        "patch --fuzz=3 -l": ("patch", Bench.patch),
        "git, then wiggle": ("wiggle", Bench.wiggle),
    }
    return {name: tool for name, (program, tool) in known.items() if shutil.which(program)}
