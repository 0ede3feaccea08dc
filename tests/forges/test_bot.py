"""`backport bot` against a real Gitea."""

import json
import re

import pytest

from backport.flows.pr.dashboard import dashboard_marker
from support.cli import backport
from support.shop import FIXED, PRICES, REWRITTEN


def bot(hosted, *arguments):
    done = hosted.run("bot", "--json", *arguments)
    assert done.code == 0, done.out + done.err
    return done


def dashboard(hosted):
    [issue] = hosted.api("GET", "issues?type=issues&created_by=acme")
    return issue


def sections(hosted):
    """The fixes under each heading of the dashboard."""
    parts = re.split(r"^## (\w+)", dashboard(hosted)["body"], flags=re.MULTILINE)[1:]
    return {title: re.findall(r"<!-- fix (\w+) -->", text) for title, text in zip(parts[::2], parts[1::2], strict=True)}


def tick(hosted, fix):
    issue = dashboard(hosted)
    body = re.sub(rf"- \[ \](?=.*fix {fix} -->)", "- [x]", issue["body"])
    assert body != issue["body"]
    hosted.api("PATCH", f"issues/{issue['number']}", body=body.replace("\n", "\r\n"))


def open_fixes(hosted):
    return [pull["head"]["ref"].rpartition("/")[2] for pull in hosted.pulls()]


def test_it_opens_only_what_is_proven_and_tests_nothing_twice(hosted):
    upstream, proven = hosted.shop.upstream, hosted.shop.fix[:12]
    untested = upstream.commit({"shop/a.py": "A = 1\n"}, "Fix a crash")[:12]
    passing = {"shop/b.py": "B = 1\n", "tests/test_b.py": "def test_b():\n    assert True\n"}
    unproven = upstream.commit(passing, "Fix another crash")[:12]
    copy = {"title": "Backport dashboard", "body": f"- [x] This <!-- fix {untested} -->\n{dashboard_marker('main')}"}
    hosted.gitea.visitor.api("POST", f"repos/acme/{hosted.name}/issues", **copy)

    bot(hosted)

    assert open_fixes(hosted) == [proven]
    assert sections(hosted) == {"Open": [proven], "Waiting": [unproven, untested]}
    before = hosted.branches(), dashboard(hosted)["body"]
    assert "not proven: " in before[1] and "it comes with no test" in before[1]
    assert "trying" not in bot(hosted).err
    assert (hosted.branches(), dashboard(hosted)["body"]) == before


def test_the_limit_a_ticked_box_and_declining_by_closing(hosted):
    upstream, conflicting = hosted.shop.upstream, hosted.shop.fix[:12]
    hosted.push("main", {PRICES: REWRITTEN})
    typo = upstream.commit({PRICES: FIXED.replace("0.2", "0.25")}, "Fix a typo")[:12]
    crash = upstream.commit({"shop/a.py": "A = 1\n"}, "Fix a crash")[:12]
    settings = ("--open", "all", "--limit", "1")

    bot(hosted, *settings)
    assert sections(hosted) == {"Open": [crash], "Waiting": [typo], "Stopped": [conflicting]}

    hosted.api("PATCH", f"pulls/{hosted.pulls()[0]['number']}", state="closed")
    bot(hosted, *settings)
    assert sections(hosted) == {"Open": [typo], "Stopped": [conflicting], "Declined": [crash]}

    tick(hosted, conflicting)
    moved = hosted.push("main", {PRICES: REWRITTEN.replace("} items", "} things")})
    bot(hosted, *settings)
    assert open_fixes(hosted) == [typo, conflicting] and "[x]" not in dashboard(hosted)["body"]
    assert [pull["draft"] for pull in hosted.pulls()] == [False, True]
    assert hosted.checkout(f"backport/main/{typo}").git("rev-parse", "HEAD~") == moved


@pytest.fixture
def prepared(hosted, tmp_path, monkeypatch):
    """A run that was prepared with a token that may not write, and a fresh clone to publish it from."""
    hosted.shop.upstream.git("reset", "-q", "--hard", "HEAD~")
    hosted.shop.upstream.commit({"shop/a.py": "A = 1\n"}, "Fix a crash")
    hosted.shop.upstream.commit({".github/workflows/test.yml": "on: push\n"}, "Fix the workflow")
    hosted.shop.upstream.commit({"shop/b.py": "B = 1\n"}, "Fix a typo")
    monkeypatch.setenv("GITEA_TOKEN", hosted.gitea.visitor.token)
    bot(hosted, "--open", "all", "--prepare", tmp_path / "prepared.json")
    monkeypatch.setenv("GITEA_TOKEN", hosted.gitea.token)
    hosted.colleague.git("clone", "-q", f"{hosted.gitea.url}/acme/{hosted.name}", tmp_path / "publisher")
    return tmp_path / "prepared.json", tmp_path / "publisher"


def test_a_prepared_run_is_checked_and_may_be_published_twice(hosted, prepared, monkeypatch):
    path, clone = prepared
    text = path.read_text()
    assert list(hosted.branches()) == ["main"] and hosted.gitea.visitor.token not in text
    monkeypatch.setattr("backport.system.process._start", lambda *_: pytest.fail("a program was run"))

    workflow = hosted.colleague.commit({".github/workflows/test.yml": "on: push\n"})
    hosted.colleague.git("push", "-q", clone, "HEAD:refs/heads/workflow")
    for change, words in (
        ({"head": workflow}, "changes .github/workflows"),
        ({"asked": ["../main"]}, "not a prepared"),
    ):
        changed = json.loads(text)
        changed["proposals"][1] |= change
        path.write_text(json.dumps(changed))
        refused = backport("bot", "--publish", path, "-C", clone)
        assert refused.code == 2 and words in refused.err and list(hosted.branches()) == ["main"]

    path.write_text(text)
    for _ in range(2):
        done = backport("bot", "--publish", path, "--limit", "1", "-C", clone)
        assert done.code == 0, done.err
        assert [pull["title"] for pull in hosted.pulls()] == ["[Backport] Fix a crash"]
    assert {title: len(fixes) for title, fixes in sections(hosted).items()} == {"Open": 1, "Waiting": 1, "Stopped": 1}
