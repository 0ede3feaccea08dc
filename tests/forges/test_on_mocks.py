"""Whole commands on the mocks of GitHub and GitLab. Git itself goes to the mock's bare repository."""

import pytest

from backport.forge.connect import connect
from backport.forge.landed import change_of
from backport.forge.locate import Location, parse_server
from backport.forge.remote import Remote
from backport.system.git import Git
from backport.system.http import Connection
from support.cli import backport
from support.mock_forges import TOKEN, Fault, MockGitHub, MockGitLab, running_mock
from support.shop import FIXED, PRICES


@pytest.fixture(params=[MockGitHub, MockGitLab], ids=["github", "gitlab"])
def mock(request, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("backport.forge.github.SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setenv(request.param.VARIABLE, TOKEN)
    shop.fork.git("clone", "-q", "--bare", ".", tmp_path / "hosted.git")
    with running_mock(request.param, tmp_path / "hosted.git") as forge:
        shop.fork.git("remote", "set-url", "origin", f"{forge.url}/{forge.NAME}.git")
        shop.fork.git("config", f"url.{forge.bare}.insteadOf", f"{forge.url}/{forge.NAME}.git")
        yield forge


def test_pr_opens_despite_faults_then_updates_then_finds_a_duplicate(mock, shop):
    def action(*arguments):
        done = backport("pr", shop.fix, "--no-verify", "--json", *arguments, *shop.where)
        assert done.code == 0, done.out
        return done.json["pull_requests"][0]["action"], done.err

    mock.faults += [Fault("^POST .*statuses", 403), Fault("^POST .*(pulls|merge_requests)", after_acting=True)]
    first, warnings = action()
    assert first == "opened" and "status was not posted" in warnings

    assert action()[0] == "updated"
    [pull], [status] = mock.pulls, mock.statuses
    assert (status["commit"], status["state"]) == (pull.head, "pending" if mock.KIND == "github" else "skipped")
    assert pull.head in pull.body

    pull.state = "closed"
    shop.fork.commit({PRICES: FIXED}, "Tidy")
    shop.fork.git("push", "-q", "origin", "HEAD:refs/heads/theirs")
    mock.add_pull("Tidy", "theirs", is_internal=False)
    assert action("--again")[0] == "duplicate"


def test_bot_opens_and_keeps_one_dashboard(mock, shop):
    shop.upstream.git("reset", "-q", "--hard", "HEAD~")
    shop.upstream.commit({PRICES: FIXED}, "Fix the total\n\n/close")
    for _ in range(2):
        assert backport("bot", "--open", "all", *shop.where).code == 0

    [pull], [dashboard] = mock.pulls, mock.issues
    assert f"{'#' if mock.KIND == 'github' else '!'}{pull.number} **Fix the total**" in dashboard.body


@pytest.mark.parametrize("way", ["open", "merged", "squashed", "rebased", "rebased-and-stacked", "fast-forwarded"])
def test_what_a_pull_request_landed(mock, shop, way):
    repo = shop.fork
    repo.git("checkout", "-q", "-b", "topic")
    commits = [repo.commit({name: name}, f"Add {name}") for name in "abc"]
    repo.git("push", "-q", "origin", "topic")
    pull = mock.add_pull("Add three", "topic")
    repo.git("checkout", "-q", "main")
    if way != "fast-forwarded":
        repo.commit({"other": ""})
    if way == "rebased-and-stacked":
        repo.git("cherry-pick", commits.pop(0))
        mock.add_pull("Add a", "gone", state="merged", landed=[repo.git("rev-parse", "HEAD")])
    before = repo.git("rev-parse", "HEAD")
    if way.startswith("rebased"):
        repo.git("cherry-pick", *commits)
    elif way == "squashed":
        repo.git("merge", "-q", "--squash", "topic")
        repo.commit({}, "Add three")
    elif way != "open":
        repo.git("merge", "-q", "--no-edit", "topic")
    repo.git("push", "-q", "origin", "main")
    if way != "open":
        pull.state, pull.landed = "merged", repo.git("rev-list", f"{before}..HEAD").split()
        if way == "squashed":
            pull.squash_commit = pull.landed[0]
        elif way != "fast-forwarded" or mock.KIND == "github":
            pull.merge_commit = pull.landed[0]
    location = Location(mock.KIND, parse_server(mock.url), mock.NAME)

    forge, remote = connect(location, None, Connection(), print), Remote(Git(repo.path), "origin", location, None)
    tip, base = change_of(forge, remote, pull.number)

    assert repo.git("diff", "--name-only", base or f"{tip}^", tip).split() == list("bc" if "stacked" in way else "abc")


@pytest.mark.parametrize("mock", [MockGitLab], indirect=True)
def test_a_doubled_run_then_a_merge_then_a_sync_that_makes_the_fix_retirable(mock, shop, tmp_path):
    shop.upstream.git("reset", "-q", "--hard", "HEAD~")
    shop.upstream.commit({PRICES: FIXED}, "Fix the total")
    for name, options in (("first", []), ("second", ["--signoff"])):
        assert backport("bot", "--open", "all", "--prepare", tmp_path / name, *options, *shop.where).code == 0

    runs = [backport("bot", "--publish", tmp_path / name, "-C", shop.fork, "--json") for name in ("first", "second")]

    assert [run.json["pull_requests"][0]["action"] for run in runs] == ["opened", "left-alone"]
    [pull], [dashboard] = mock.pulls, mock.issues
    shop.fork.git("merge", "-q", pull.head)
    pull.state = "merged"
    shop.fork.git("pull", "-q", "--no-rebase", "--no-edit", shop.upstream, "main")
    shop.fork.git("push", "-q", "origin", "main")

    assert backport("bot", *shop.where).code == 0
    assert "## Retirable (1)" in dashboard.body and "## Open" not in dashboard.body
    assert backport("retire", *shop.where).code == 0
    assert "**Retired:**" in backport("report", "pr", "-C", shop.fork).out
