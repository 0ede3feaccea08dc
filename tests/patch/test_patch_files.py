"""Patches as git and diff write them, and as people then save them."""

import os
import re
import subprocess
import sys

import pytest

from backport.errors import InputError
from backport.model import limits
from backport.patch.patchfile import read_patch
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.patches import Stopped, as_bytes, carry, diff, git_numstat, git_output, our_numstat

TEXT = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
OLD, NEW = {"pkg/a.py": TEXT}, {"pkg/a.py": TEXT.replace("return 2", "return 22")}
LONG = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("diffs"), {"start": ""})


@pytest.fixture(scope="module")
def plain(repo):
    return diff(repo, OLD, NEW)


@pytest.mark.parametrize(
    "options",
    [
        ("--no-prefix",),
        ("-U0",),
        ("--color=always",),
        ("--src-prefix=i/", "--dst-prefix=w/"),
        ("--stat", "-p"),
        ("-W",),
    ],
)
def test_diff_options(repo, options):
    assert carry(diff(repo, OLD, NEW, *options), OLD) == as_bytes(NEW)


SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    "stripped": lambda data: re.sub(rb" +\n", b"\n", data),
    "trailing spaces": lambda data: data.replace(b"\n", b" \n"),
    "from a terminal": lambda data: b"".join(line.ljust(80) + b"\n" for line in data.splitlines()),
    "fenced": lambda data: b"Try this:\n\n```diff\n" + data + b"```\n\n- it works for me\n",
    "unterminated": lambda data: data.removesuffix(b"\n"),
    "blank lines": lambda data: b"\n\n" + data + b"\n\n",
}


@pytest.mark.parametrize("saved", SAVED)
def test_ways_of_saving(plain, saved):
    assert carry(SAVED[saved](plain), OLD) == as_bytes(NEW)


@pytest.mark.parametrize("saved", [b"\n", b"\r\n"])
def test_a_file_keeps_its_own_line_endings(plain, saved):
    def dos(files):
        return {path: text.replace("\n", "\r\n") for path, text in files.items()}

    assert carry(plain.replace(b"\n", saved), dos(OLD)) == as_bytes(dos(NEW))


CHANGES = {
    "spaces": ({"a b/c d.txt": "1\n"}, {"a b/c d.txt": "2\n"}),
    "quoted": ({'é\t"x".txt': "1\n"}, {'é\t"x".txt': "2\n"}),
    "rename": ({"old name": LONG}, {"new name": LONG}),
    "rename and edit": ({"old": LONG}, {"new": LONG + "more\n"}),
    "copy": ({"one": LONG}, {"one": LONG, "two": LONG + "more\n"}),
    "empty file": ({"keep": "1\n"}, {"keep": "1\n", "pkg/__init__.py": ""}),
    "emptied": ({"a": "1\n"}, {"a": ""}),
    "deleted": ({"a": "1\n", "empty": "", "b": "2\n"}, {"b": "2\n"}),
    "binary": ({"a.bin": bytes(range(256)) * 9}, {"a.bin": bytes(range(256)) * 9 + b"\0", "b.bin": b"\0\1"}),
    "no final newline": ({"a": "1\n2"}, {"a": "1\n3"}),
    "final newline added": ({"a": "1\n2"}, {"a": "1\n2\n"}),
    "final newline removed": ({"a": "1\n2\n"}, {"a": "1\n2"}),
    "latin-1": ({"a": b"caf\xe9\n1\n"}, {"a": b"caf\xe9\n\xe8\n"}),
    "separators": ({"a": "1\f2\n\u2028\x85\rx\n3\n"}, {"a": "1\f2\n\u2028\x85\ry\n3\n"}),
    "crlf file": ({"a": "1\r\n2\r\n"}, {"a": "1\r\n3\r\n"}),
    "to crlf": ({"a": "1\n2\n"}, {"a": "1\r\n2\r\n"}),
    "lines like headers": ({"a": "-- a/x\n++ b/x\nend\n"}, {"a": "++ b/y\n@@ -1 +1 @@\nend\n"}),
    "escapes in content": ({"a": "\x1b[31mred\n"}, {"a": "\x1b[32mgreen\n"}),
    "file becomes folder": ({"a": "1\n"}, {"a/b": "2\n"}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_kinds_of_change(repo, name):
    old, new = CHANGES[name]
    repo.git("rm", "-rqf", "--ignore-unmatch", ".")
    patch = diff(repo, old, {**dict.fromkeys(old), **new}, "--binary", "-C", "--find-copies-harder")
    assert carry(patch, old) == as_bytes(new)
    if name == "deleted":
        with pytest.raises(Stopped, match="only deletes files"):
            carry(patch, new)
    else:
        assert carry(patch, new) == as_bytes(new)
    if name != "binary":
        assert our_numstat(read_patch(patch, name)) == git_numstat(repo, patch)


def test_modes_and_links(tmp_path):
    repo = Repo(tmp_path / "repo", {"run.sh": "true\n"})
    fork = write_files(tmp_path / "fork", {"run.sh": "true\n"})
    (repo.path / "run.sh").chmod(0o755)
    (repo.path / "link").symlink_to("run.sh")
    repo.commit({})
    (tmp_path / "fix.patch").write_bytes(git_output(repo, "show"))
    assert backport("apply", tmp_path / "fix.patch", "-C", fork).code == 0
    assert os.access(fork / "run.sh", os.X_OK)
    assert (fork / "link").readlink().name == "run.sh"


def test_diff_ruN(tmp_path):
    old, new = OLD | {"gone.txt": "1\n"}, NEW | {"new file.txt": "2\n"}
    write_files(tmp_path / "before", old)
    write_files(tmp_path / "after", new)
    patch = subprocess.run(["diff", "-ruN", "before", "after"], cwd=tmp_path, capture_output=True).stdout
    assert carry(patch, old) == as_bytes(new)


def test_a_mailbox_on_standard_input_skips_a_diff_that_a_message_quotes(tmp_path, plain):
    repo = Repo(tmp_path / "repo", OLD | {"count": "1\n"})
    fork = repo.clone(tmp_path / "fork")
    repo.commit({"count": "2\n"}, f"[Bugfix] Count on\n\nNot this:\n\n{plain.decode()}", "--author=Zoë <z@example.com>")
    repo.commit({"count": "3\n"}, "Count further")
    command = [sys.executable, "-m", "backport", "apply", "-", "-C", fork]
    subprocess.run(command, input=git_output(repo, "format-patch", "-2", "--stdout"), check=True)
    assert (fork.read("count"), fork.read("pkg/a.py")) == ("3\n", TEXT)
    assert fork.git("log", "-1", "--format=%an: %s") == "Zoë: [Bugfix] Count on"


HEAD = "diff --git a/a b/a\n--- a/a\n+++ b/a\n"
REFUSED = {
    "truncated|ends|cut": HEAD + "@@ -1,5 +1,5 @@\n one\n-two\n",
    "more lines|count": HEAD + "@@ -1 +1 @@\n-one\n+uno\n+dos\n",
    "HTML": "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    "merge": "diff --cc a\nindex 1,2..3\n--- a/a\n+++ b/a\n@@@ -1 -1 +1 @@@\n- one\n -two\n++three\n",
    "submodule": "diff --git a/a b/a\nindex 1111111..2222222 160000\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n"
    f"-Subproject commit {'1' * 40}\n+Subproject commit {'2' * 40}\n",
    "binary": "diff --git a/a b/a\nindex 1111111..2222222 100644\nBinary files a/a and b/a differ\n",
    "empty|no ": "",
    "outside": "--- /dev/null\n+++ b/../escaped\n@@ -0,0 +1 @@\n+x\n",
    r"\.git": "--- /dev/null\n+++ b/.git/hooks/pre-commit\n@@ -0,0 +1 @@\n+x\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_patch_is_refused_with_its_cause(tmp_path, cause):
    write_files(tmp_path, {"fork/a": "one\ntwo\n", "fix.patch": REFUSED[cause]})
    before = snapshot(tmp_path)
    done = backport("apply", tmp_path / "fix.patch", "-C", tmp_path / "fork")
    assert done.code in (1, 2)
    assert re.search(cause, done.out + done.err)
    assert snapshot(tmp_path) == before


def test_a_patch_over_the_limit_is_refused(plain, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PATCH_BYTES", 50)
    with pytest.raises(InputError, match="limit"):
        read_patch(plain, "fix.patch")
