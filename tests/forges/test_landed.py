"""With a real Gitea to ask, a pull request is what landed, also where git alone cannot tell."""

import pytest

from support.cli import backport
from support.git import Repo
from support.gitea import wait_until

START = {"limit.py": "LIMIT = 1\n", "pool.py": "SIZE = 4\n", "version.py": "VERSION = 1\n"}


def changed(fork, name, page):
    done = backport("apply", name, "--from", page, "-C", fork, "--dry-run", "--no-verify", "--json")
    assert done.code == 0, done.out + done.err
    return [file["path"] for file in done.result["files"]]


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "fast-forward-only"])
def test_each_way_to_merge(gitea, tmp_path, style):
    upstream, api = Repo(tmp_path / "upstream", START), f"repos/acme/landed-{style}"
    fork = upstream.clone(tmp_path / "fork")
    upstream.git("checkout", "-q", "-b", "release")
    upstream.commit({"version.py": "VERSION = 2\n"})
    upstream.git("checkout", "-q", "-b", "topic")
    upstream.commit({"pool.py": "SIZE = 8\n"}, "Grow the pool")
    upstream.commit({"limit.py": "LIMIT = 2\n"}, "Raise the limit")
    if style != "fast-forward-only":
        upstream.git("checkout", "-q", "release")
        upstream.commit({"version.py": "VERSION = 3\n"})
    page = gitea.host(upstream, f"landed-{style}")
    gitea.api("PATCH", api, has_pull_requests=True, allow_fast_forward_only_merge=True)
    address = gitea.api("POST", f"{api}/pulls", title="Make room", head="topic", base="release")["html_url"]
    assert changed(fork, "pr/1", page) == ["limit.py", "pool.py"]

    merge = {"Do": style, "MergeTitleField": "No number here", "delete_branch_after_merge": True}
    wait_until(lambda: gitea.request("POST", f"{api}/pulls/1/merge", **merge).is_success)

    assert changed(fork, address, page) == ["limit.py", "pool.py"]


def test_one_that_was_stacked_on_a_squashed_one_carries_only_its_own_change(gitea, tmp_path):
    upstream, api = Repo(tmp_path / "upstream", START), "repos/acme/stacked"
    fork = upstream.clone(tmp_path / "fork")
    for branch, files in (("lower", {"pool.py": "SIZE = 8\n"}), ("upper", {"limit.py": "LIMIT = 2\n"})):
        upstream.git("checkout", "-q", "-b", branch)
        upstream.commit(files, branch)
    page = gitea.host(upstream, "stacked")
    for branch in ("lower", "upper"):
        number = gitea.api("POST", f"{api}/pulls", title=branch, head=branch, base="main")["number"]
        path = f"{api}/pulls/{number}/merge"
        wait_until(lambda path=path: gitea.request("POST", path, Do="squash", MergeTitleField="No number").is_success)

    assert changed(fork, "pr/2", page) == ["limit.py"]
