"""A many-file apply onto a fork with unsaved work of its own, and the judgement of what a kill left of it."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.shop import patch

OWN_WORK = {"staged.txt": "staged\n", "edited.txt": "edited\n", "untracked.txt": "untracked\n"}
NEW = "--- /dev/null\n+++ b/new/deep/file.txt\n@@ -0,0 +1 @@\n+new\n"
GONE = "--- a/old/file.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"


@dataclass
class Scene:
    home: Path
    before: dict
    after: dict
    in_git: bool

    @classmethod
    def create(cls, home, files, in_git=True):
        paths = [f"part{number % 7}/file{number}.txt" for number in range(files)]
        start = dict.fromkeys(paths, "1\n") | {"old/file.txt": "old\n", "staged.txt": "", "edited.txt": ""}
        write_files(home, {"one.patch": "".join(patch(path, 1, 2) for path in paths), "two.patch": NEW + GONE})
        repo = Repo(home / "start", start) if in_git else write_files(home / "start", start)
        before = snapshot(write_files(home / "start", OWN_WORK))
        if in_git:
            repo.git("add", "staged.txt")
        after = before | dict.fromkeys(paths, b"2\n") | {"new/deep/file.txt": b"new\n"}
        del after["old/file.txt"]
        return cls(home, before, after, in_git)

    @property
    def fork(self):
        return self.home / "fork"

    @property
    def arguments(self):
        return ["apply", self.home / "one.patch", self.home / "two.patch", "-C", self.fork]

    def reset(self):
        shutil.rmtree(self.fork, ignore_errors=True)
        shutil.copytree(self.home / "start", self.fork)

    def contents(self):
        return snapshot(self.fork, ignore=(".git", ".backport"))

    def judge(self):
        """`before`, `after`, or `journal` if `status` reported the interruption and `abort` undid it."""
        is_interrupted = backport("status", "-C", self.fork, "--json").json["interrupted"]
        if is_interrupted:
            assert backport("abort", "-C", self.fork).code == 0
        is_done = not is_interrupted and self.contents() == self.after
        assert is_done or self.contents() == self.before
        assert len(list(self.fork.glob(".backport/*.json"))) == 2 * is_done
        if self.in_git:
            repo = Repo(self.fork)
            assert repo.git("status", "--porcelain") == " M edited.txt\nM  staged.txt\n?? untracked.txt"
            assert repo.git("rev-list", "--count", "HEAD") == ("3" if is_done else "1")
            assert not [*self.fork.glob(".git/*.lock"), *self.fork.glob(".git/refs/**/*.lock")]
        return "journal" if is_interrupted else "after" if is_done else "before"

    def kill_at_random(self, times, seed):
        """Kills the tool, or all its processes, within the last part of a run, where it writes. Yields each outcome."""
        chance = random.Random(seed)
        journal = self.fork / (".git/backport" if self.in_git else ".backport")
        writing = None
        for _ in range(times + 1):
            self.reset()
            command = [sys.executable, "-m", "backport", *self.arguments]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as process:
                while not journal.exists() and process.poll() is None:
                    time.sleep(0.001)
                started = time.monotonic()
                if writing is None:
                    assert process.wait() == 0
                    writing = time.monotonic() - started
                    continue
                time.sleep(chance.uniform(0, writing))
                if process.poll() is None:
                    chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            yield self.judge()
