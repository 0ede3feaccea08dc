"""The user's work, the target's bounds, and the kinds of repository."""

import os
import py_compile
import subprocess
import sys

import pytest

from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.shop import BUGGY, FIXED, PRICES, Shop, patch


def apply(shop, target=None, *options):
    return backport("apply", shop.fix, "--from", shop.upstream, "-C", target or shop.fork, "--no-verify", *options)


def test_uncommitted_edits_to_a_file_of_the_fix_stop_the_commit(shop):
    write_files(shop.fork.path, {PRICES: BUGGY + "# mine\n"})
    assert "uncommitted" in apply(shop).err
    assert apply(shop, None, "--no-commit").code == 0
    assert shop.fork.read(PRICES) == FIXED + "# mine\n"


def test_a_file_that_is_edited_between_plan_and_write_stops_the_write(tmp_path):
    config = f"checks: [{{name: meanwhile, run: [cp, {tmp_path / 'mine'}, {tmp_path / 'fork/a'}]}}]"
    write_files(tmp_path, {"fork/a": "1\n", "fork/backport.yaml": config, "mine": "7\n", "fix.patch": patch("a", 1, 2)})
    assert "edited after the plan" in backport("apply", tmp_path / "fix.patch", "-C", tmp_path / "fork").err
    assert (tmp_path / "fork/a").read_text() == "7\n"


def test_two_runs_take_turns(tmp_path):
    repo = Repo(tmp_path / "fork", {"a": "1\n", "b": "1\n"})
    write_files(tmp_path, {f"{name}.patch": patch(name, 1, 2) for name in "ab"})
    commands = [[sys.executable, "-m", "backport", "apply", tmp_path / f"{name}.patch", "-C", repo] for name in "aba"]
    assert [process.wait() for process in [subprocess.Popen(command) for command in commands]] == [0, 0, 0]
    assert (repo.read("a"), repo.read("b"), repo.git("rev-list", "--count", "HEAD")) == ("2\n", "2\n", "3")


@pytest.mark.parametrize("path", ["../outside/a", "link/a", "link/new", ".git/new", ".GIT/new", "sub/../../outside/a"])
def test_nothing_is_written_outside_or_into_git(tmp_path, path):
    repo = Repo(tmp_path / "fork", {"sub/keep": ""})
    (repo.path / "link").symlink_to("../outside")
    text = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+2\n" if "new" in path else patch(path, 1, 2)
    write_files(tmp_path, {"outside/a": "1\n", "fix.patch": text})
    before = snapshot(tmp_path)
    assert backport("apply", tmp_path / "fix.patch", "-C", repo).code in (1, 2)
    assert snapshot(tmp_path) == before


def test_a_link_that_the_patch_makes_is_not_written_through(tmp_path):
    link = "diff --git a/door b/door\nnew file mode 120000\n--- /dev/null\n+++ b/door\n@@ -0,0 +1 @@\n+..\n"
    link += "\\ No newline at end of file\n"
    through = "diff --git a/door/a b/door/a\nnew file mode 100644\n--- /dev/null\n+++ b/door/a\n@@ -0,0 +1 @@\n+1\n"
    write_files(tmp_path, {"fork/keep": "", "fix.patch": link + through})
    before = snapshot(tmp_path)
    assert backport("apply", tmp_path / "fix.patch", "-C", tmp_path / "fork").code == 2
    assert snapshot(tmp_path) == before


def test_hard_links_permissions_and_bytecode(shop, tmp_path):
    source = shop.plain_folder() / PRICES
    source.chmod(0o640)
    os.link(source, tmp_path / "cached")
    compiled = py_compile.compile(source)
    assert apply(shop, tmp_path / "plain").code == 0
    assert (source.read_text(), source.stat().st_mode & 0o777) == (FIXED, 0o640)
    assert (tmp_path / "cached").read_text() == BUGGY
    assert not os.path.exists(compiled)  # noqa: PTH110


def linked(shop, folder):
    shop.fork.git("worktree", "add", "-q", folder)
    return Repo(folder)


def sparse(shop, folder):
    repo = shop.fork.clone(folder)
    repo.git("sparse-checkout", "set", "--sparse-index", "docs")
    return repo


def partial(shop, folder):
    shop.fork.git("config", "uploadpack.allowFilter", "true")
    return shop.fork.clone(folder, "--filter=blob:none", "--sparse")


def shallow(shop, folder):
    shop.fork.commit({"README.md": "Ours\n"})
    return shop.fork.clone(folder, "--depth=1")


def detached(shop, folder):
    shop.fork.git("checkout", "-q", "--detach")
    return shop.fork


def configured(shop, folder):
    settings = {"color.ui": "always", "diff.noprefix": "true", "diff.context": "0", "diff.external": "false"}
    settings |= {"commit.cleanup": "strip", "status.showUntrackedFiles": "no", "log.decorate": "full"}
    settings |= {"core.splitIndex": "true", "index.version": "4", "format.pretty": "oneline", "grep.column": "true"}
    for repo in (shop.fork, shop.upstream):
        for setting in settings.items():
            repo.git("config", *setting)
    shop.fork.git("update-index", "--index-version", "4")
    return shop.fork


def converting(shop, folder):
    return shop.fork.clone(folder, "--config", "core.autocrlf=true")


@pytest.mark.parametrize("make", [linked, sparse, partial, shallow, detached, configured, converting])
def test_kinds_of_checkout(shop, tmp_path, make):
    repo = make(shop, tmp_path / "target")
    done = apply(shop, repo, "--json")
    assert (done.code, done.result["commit"]) == (0, repo.git("rev-parse", "HEAD"))
    assert repo.git("cat-file", "blob", f"HEAD:{PRICES}") == FIXED.strip()
    assert repo.git("status", "--porcelain", "-uall") == ""
    assert apply(shop, repo, "--json").result["status"] == "present"
    assert backport("audit", "-C", repo).code == 0


def test_sha256_repositories(tmp_path):
    shop = Shop.create(tmp_path, "--object-format=sha256")
    assert len(apply(shop, None, "--json").result["commit"]) == 64
    assert backport("audit", "-C", shop.fork).code == 0


def test_site_packages_inside_a_checkout_is_a_plain_folder(shop):
    head = shop.fork.commit({".gitignore": "venv/\n"})
    site = write_files(shop.fork.path / "venv/site-packages", {PRICES: BUGGY})
    assert apply(shop, site, "--json").result["commit"] is None
    assert ((site / PRICES).read_text(), shop.fork.read(PRICES)) == (FIXED, BUGGY)
    assert shop.fork.git("rev-parse", "HEAD") == head


def test_gits_variables_do_not_point_it_elsewhere(shop, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(shop.upstream.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop.upstream.path / "index"))
    assert apply(shop).code == 0
    monkeypatch.undo()
    assert (shop.fork.read(PRICES), shop.upstream.git("rev-parse", "HEAD")) == (FIXED, shop.fix)


def test_a_path_that_starts_with_a_dash(tmp_path):
    repo = Repo(tmp_path / "fork", {"--force": "1\n"})
    write_files(tmp_path, {"fix.patch": patch("--force", 1, 2)})
    assert backport("apply", tmp_path / "fix.patch", "-C", repo).code == 0
    assert repo.git("show", "HEAD:--force") == "2"
