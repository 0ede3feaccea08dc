"""What git alone shows of a real Gitea's pull requests, and what that Gitea does with our commits."""

import httpx
import pytest

from backport.read.commits import fix_from_git
from backport.read.upstream import open_upstream
from support.cli import backport
from support.git import Repo
from support.gitea import wait_until

START = {"limit.py": "LIMIT = 1\n", "pool.py": "SIZE = 4\n", "version.py": "VERSION = 1\n"}


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "rebase-merge"])
def test_a_pull_request_for_a_release_branch_is_its_own_change_when_open_and_merged(gitea, tmp_path, style):
    upstream, api = Repo(tmp_path / "upstream", START), f"repos/acme/{style}"
    upstream.git("checkout", "-q", "-b", "release")
    upstream.commit({"version.py": "VERSION = 2\n"})
    upstream.git("checkout", "-q", "-b", "topic")
    upstream.commit({"pool.py": "SIZE = 8\n"}, "Grow the pool")
    upstream.commit({"limit.py": "LIMIT = 2\n"}, "Raise the limit")
    upstream.git("checkout", "-q", "release")
    upstream.commit({"version.py": "VERSION = 3\n"})
    page = gitea.host(upstream, style)
    address = gitea.api("POST", f"{api}/pulls", title="Make room", head="topic", base="release")["html_url"]

    def carried():
        fix = fix_from_git(open_upstream(page), address)
        return [file.path for file in fix.changes[0].files], fix.spec.origin.url

    assert carried() == (["limit.py", "pool.py"], address)
    wait_until(lambda: gitea.request("POST", f"{api}/pulls/1/merge", Do=style).is_success)
    assert carried() == (["limit.py", "pool.py"], address)
    if style in ("merge", "rebase-merge"):
        origin = fix_from_git(open_upstream(page), "release").spec.origin
        assert (origin.pull_request, origin.url) == (1, address)


def test_pushing_our_commit_closes_no_issue_here_or_upstream(gitea, tmp_path):
    upstream = Repo(tmp_path / "upstream", START)
    fork = upstream.clone(tmp_path / "fork")
    page = f"{gitea.url}/acme/engine"
    fix = upstream.commit({"limit.py": "LIMIT = 2\n"}, f"Fix #1\n\nCloses: {page}/issues/2\n\n```\nfixes #1\n```")
    gitea.host(upstream, "engine"), gitea.host(fork, "fork")
    for name in ("engine", "engine", "engine", "fork"):
        gitea.api("POST", f"repos/acme/{name}/issues", title="Open")

    def states(name):
        return {issue["number"]: issue["state"] for issue in gitea.api("GET", f"repos/acme/{name}/issues?state=all")}

    assert backport("apply", fix, "--from", page, "-C", fork, "--no-verify").code == 0
    origin = fork.git("log", "-1", "--format=%(trailers:key=Backport-Origin,valueonly)")
    assert httpx.get(origin, trust_env=False).is_success
    fork.git("push", "-q", "origin", "main")
    # A later push with the words as they were shows that Gitea does act on them, and has got past ours.
    fork.commit({}, "Fixes acme/engine#3")
    fork.git("push", "-q", "origin", "main")
    wait_until(lambda: states("engine")[3] == "closed")
    assert (states("engine"), states("fork")) == ({1: "open", 2: "open", 3: "closed"}, {1: "open"})
