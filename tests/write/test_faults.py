"""A fault at every step of a write: the target is as before, as after, or says that it is neither."""

import errno
import itertools
import os
import sys

import pytest

from backport.system.git import Git
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.kills import Scene
from support.shop import patch

KILLED = 77
WRITES = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.symlink", "os.chmod")
GIT_WRITES = ("update-index", "commit", "write-tree", "read-tree", "fast-import", "update-ref")


def apply_with_fault(scene, step, fault):
    """In a child process, which fails at that step of writing. Returns its exit code, or None if it never got there."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return None if code == 100 else code
    counter, start, struck = itertools.count(), Git.start, []

    def strike():
        if next(counter) == step:
            struck.append(step)
            if fault is None:
                os._exit(KILLED)
            raise fault

    def on_event(event, arguments):
        is_write = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in WRITES and is_write and str(scene.fork) in str(arguments[:2]):
            strike()

    def start_git(self, *args, **options):
        if args[0] in GIT_WRITES:
            strike()
        return start(self, *args, **options)

    code = 99
    try:
        Git.start = start_git
        sys.addaudithook(on_event)
        code = backport(*scene.arguments).code
    finally:
        os._exit(code if struck else 100)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["checkout", "checkout with a hook", "folder"])
@pytest.mark.parametrize(
    "fault", [None, KeyboardInterrupt(), OSError(errno.ENOSPC, "Full")], ids=["kill", "^C", "full"]
)
def test_a_fault_at_every_step(tmp_path, kind, fault):
    scene = Scene.create(tmp_path, files=2, in_git=kind != "folder")
    if "hook" in kind:
        write_files(tmp_path, {"start/.git/hooks/post-commit": "#!/bin/sh\n"})
        (tmp_path / "start/.git/hooks/post-commit").chmod(0o755)
    scene.reset()
    assert backport(*scene.arguments).code == 0  # This also loads the modules, which each child would do again.
    outcomes = []
    for step in itertools.count():
        scene.reset()
        code = apply_with_fault(scene, step, fault)
        if code is None:
            break
        assert code in (0, 4, 130, KILLED), step
        outcomes.append(scene.judge())
        assert code != 0 or outcomes[-1] == "after", step
        assert code != 4 or outcomes[-1] == "before", step
    assert len(outcomes) > 10
    assert ("journal" in outcomes) == (fault is None)


def test_the_next_apply_recovers_by_itself(tmp_path):
    scene = Scene.create(tmp_path, files=2)
    for step in itertools.count():
        scene.reset()
        assert apply_with_fault(scene, step, None) == KILLED
        if scene.contents() not in (scene.before, scene.after):
            break
    assert backport("status", "--check", "-C", scene.fork).code == 1
    assert backport(*scene.arguments).code == 0
    assert scene.judge() == "after"


@pytest.mark.parametrize("hook", ["exit 1", "echo reformatted > a.txt; git add a.txt"])
def test_a_commit_hook_that_fails_or_edits_leaves_the_target_as_it_was(tmp_path, hook):
    repo = Repo(tmp_path / "fork", {"a.txt": "1\n"})
    write_files(tmp_path, {"fork/.git/hooks/pre-commit": f"#!/bin/sh\n{hook}\n", "fix.patch": patch("a.txt", 1, 2)})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    head = repo.git("rev-parse", "HEAD")
    assert backport("apply", tmp_path / "fix.patch", "-C", repo).code == 4
    assert (snapshot(repo.path), repo.git("rev-parse", "HEAD")) == ({"a.txt": b"1\n"}, head)
    assert repo.git("status", "--porcelain") == ""


def test_kills_at_random_moments_lose_nothing(tmp_path):
    scene = Scene.create(tmp_path, files=40)
    assert len(list(scene.kill_at_random(times=4, seed=1))) == 4
