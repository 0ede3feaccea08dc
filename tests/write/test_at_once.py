"""Commits that are made in one go are those that `git commit` would make, and hooks, filters and signing apply."""

import os
import re

import pytest

from backport.model.steps import CommitRequest, Step
from backport.model.tree import EXECUTABLE, SYMLINK, File
from backport.read.target import open_target
from backport.write.transaction import write
from support.git import Repo, write_files

START = {"a.txt": "1\n", "folder/only.txt": "only\n", "kept/b.txt": "b\n"}
ODD_NAME = os.fsdecode(b'odd "na\\me"\n\xff')


def add_hook(path, script=""):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def land(repo, *changes, **options):
    """Each change is the files of one commit, and its request."""
    target, state, steps = open_target(repo.path, **options), {}, []
    for files, request in changes:
        steps.append(Step(files, {path: state.get(path, target.tree.read(path)) for path in files}, request))
        state |= files
    return write(target, steps)


@pytest.mark.parametrize(
    "last",
    [
        CommitRequest("Plain\n\n# No comment\n\n\n", "Zoë <zoe@example.com>", "2024-02-29T23:59:59-03:30", True),
        CommitRequest("No zone", '"Quoted, Name;" <q@example.com>', "2024-02-29T12:00:00"),
        CommitRequest("A date that git cannot read", "<only@example.com>", "2024-13-45T00:00:00+00:00"),
        CommitRequest(os.fsdecode(b"Not UTF-8: \xe9")),
    ],
    ids=lambda request: request.message[:7],
)
def test_the_commits_are_those_of_git_commit(tmp_path, monkeypatch, last):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2025-01-01T00:00:00+01:00")
    plain, hooked = Repo(tmp_path / "plain", START), Repo(tmp_path / "hooked", START)
    add_hook(hooked.path / ".git/hooks/post-commit")
    changes = [
        ({"a.txt": File(b"2\n", EXECUTABLE), ODD_NAME: File(b""), "brief": File(b"done\n")}, CommitRequest("One")),
        ({"folder/only.txt": None, "folder": File(b"kept", SYMLINK), "brief": None}, CommitRequest("Two")),
        ({"a.txt": None, "a.txt/inner": File(b"no line break")}, last),
    ]
    on_a_branch = land(plain, *changes, onto="HEAD", branch="other")
    assert on_a_branch == land(plain, *changes) == land(hooked, *changes)
    assert plain.git("status", "--porcelain") == ""
    assert plain.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main", "refs/heads/other"]


def test_a_hook_in_a_configured_folder_sees_each_commit(tmp_path):
    repo = Repo(tmp_path / "fork", START)
    add_hook(tmp_path / "hooks/commit-msg", "cat a.txt >> ../seen")
    repo.git("config", "core.hooksPath", "../hooks")
    land(repo, *(({"a.txt": File(text)}, CommitRequest("Fix")) for text in (b"2\n", b"3\n")))
    assert (tmp_path / "seen").read_text() == "2\n3\n"


@pytest.mark.parametrize(
    ("attribute", "written", "stored"), [("filter=upper", b"new\n", "NEW"), ("text", b"one\r\ntwo", "one\ntwo")]
)
def test_files_go_through_gits_conversions(tmp_path, attribute, written, stored):
    repo = Repo(tmp_path, {**START, ".gitattributes": f"a.txt {attribute}\n"})
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    land(repo, ({"a.txt": File(written)}, CommitRequest("Fix")))
    assert repo.git("cat-file", "-s", "HEAD:a.txt") == str(len(written.replace(b"\r", b"")))
    assert repo.git("show", "HEAD:a.txt") == stored


def test_each_commit_is_signed_where_that_is_configured(tmp_path):
    repo = Repo(tmp_path / "fork", START)
    add_hook(tmp_path / "sign", r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature")
    repo.git("config", "gpg.program", tmp_path / "sign")
    repo.git("config", "commit.gpgSign", "true")
    commits = land(repo, *(({"a.txt": File(text)}, CommitRequest("Fix")) for text in (b"2\n", b"3\n")))
    assert repo.git("rev-list", "--reverse", "HEAD").split()[1:] == commits
    for commit in commits:
        assert re.search(r"\ngpgsig(-sha256)? signature\n", repo.git("cat-file", "commit", commit))


def test_the_first_commit_of_a_repository(tmp_path):
    repo = Repo(tmp_path)
    [commit] = land(repo, ({"a.txt": File(b"1\n")}, CommitRequest("Start")))
    assert (repo.git("rev-list", "main"), repo.git("status", "--porcelain")) == (commit, "")
