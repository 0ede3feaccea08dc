"""What changes with Git 3.0: refs in a reftable, and bare repositories that have to be named."""

import subprocess
import sys

import pytest

from support.cli import backport
from support.git import Repo, write_files
from support.shop import FIXED, PRICES, patch


@pytest.fixture(params=["files", "reftable"])
def repo(request, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", request.param)
    repo = Repo(tmp_path / "fork", {"a": "1\n", "mine": "1\n"})
    if (repo.path / ".git/reftable").is_dir() != (request.param == "reftable"):
        pytest.skip("reftable needs git 2.45")
    write_files(tmp_path, {"fix.patch": patch("a", 1, 2)})
    return repo


@pytest.fixture
def explicit(monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "safe.bareRepository", "VALUE_0": "explicit"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)


@pytest.mark.parametrize(("operation", "ref"), [("cherry-pick", "CHERRY_PICK_HEAD"), ("revert", "REVERT_HEAD")])
def test_the_users_stopped_operation_is_left_as_it_is(repo, tmp_path, operation, ref):
    picked, head = repo.commit({"mine": "2\n"}), repo.commit({"mine": "3\n"})
    with pytest.raises(subprocess.CalledProcessError):
        repo.git(operation, picked)
    repo.git("add", "mine")
    done = backport("apply", tmp_path / "fix.patch", "-C", repo)
    assert (done.code, f"`git {operation}` is in progress" in done.err) == (2, True)
    assert repo.git("rev-parse", ref, "HEAD").split() == [picked, head]


def test_a_kill_while_git_holds_the_lock_on_the_branch_is_undone(repo, tmp_path):
    hook = repo.path / ".git/hooks/reference-transaction"
    write_files(hook.parent, {hook.name: '#!/bin/sh\n[ "$1" != prepared ] || kill -KILL 0\n'})
    hook.chmod(0o755)
    command = [sys.executable, "-m", "backport", "apply", tmp_path / "fix.patch", "-C", repo]
    # In a session of its own, so that the hook ends only that run and its git.
    assert subprocess.run(command, start_new_session=True).returncode == -9
    hook.unlink()
    assert list(repo.path.glob(".git/ref*/**/*.lock"))
    assert backport("abort", "-C", repo).code == 0
    assert repo.read("a") == "1\n"
    repo.commit({"mine": "2\n"})


def test_bare_repositories_that_the_user_names_are_opened(shop, tmp_path, explicit):
    for name, source in (("fork.git", shop.fork), ("upstream.git", shop.upstream)):
        source.git("clone", "-q", "--bare", ".", tmp_path / name)
    sources = (tmp_path / "upstream.git", shop.upstream.path / ".git", *[shop.upstream.path.as_uri()] * 2)
    for number, source in enumerate(sources):
        where = ("-C", tmp_path / "fork.git", "--onto", "main", "--branch", f"fixed-{number}")
        done = backport("apply", shop.fix, "--from", source, *where, "--no-verify")
        assert done.code == 0, done.err
        assert shop.fork.git("--git-dir", tmp_path / "fork.git", "show", f"fixed-{number}:{PRICES}") == FIXED.strip()


def test_a_bare_repository_that_is_only_the_current_folder_stays_refused(shop, tmp_path, explicit, monkeypatch):
    shop.fork.git("clone", "-q", "--bare", ".", tmp_path / "fork.git")
    monkeypatch.chdir(tmp_path / "fork.git")
    if not subprocess.run(["git", "rev-parse"], capture_output=True).returncode:
        pytest.skip("safe.bareRepository needs git 2.38")
    done = backport("status")
    assert (done.code, "full path" in done.err) == (2, True)
