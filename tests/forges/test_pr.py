"""`backport pr` against a real Gitea."""

import re
import shlex
import subprocess
import sys

import pytest

from support.cli import backport
from support.git import snapshot, write_files
from support.shop import BUGGY, FIXED, PRICES, RESOLVED, REWRITTEN, TEST

QUICK = "--no-verify"


def branch_of(hosted, base="main"):
    return f"backport/{base}/{hosted.shop.fix[:12]}"


def test_a_proven_fix_opens_with_its_status_and_the_clone_stays_as_it_was(hosted, tmp_path, monkeypatch):
    fork, token = hosted.shop.fork, hosted.gitea.token
    monkeypatch.setenv("CLONE_URL", f"http://acme:{token}@forge.example")
    watchful = TEST + f"    import os\n    assert not any({token[:20]!r} in value for value in os.environ.values())\n"
    hosted.shop.upstream.commit({"tests/test_prices.py": watchful}, "", "--amend", "--allow-empty-message")
    hosted.shop.upstream.git("commit", "-q", "--amend", "--reuse-message", hosted.shop.fix)
    fork.git("config", "credential.helper", f"store --file={tmp_path / 'stored'}")
    fork.git("checkout", "-q", "-b", "mine")
    fork.commit({"unpushed.py": ""})
    write_files(fork.path, {PRICES: REWRITTEN})
    before = snapshot(fork.path), fork.git("branch", "-v"), fork.git("status", "--porcelain", "--branch")

    done = hosted.run("pr", "main")

    assert done.code == 0, done.out + done.err
    [pull] = hosted.pulls()
    assert f"main: opened {pull['html_url']}" in done.out
    assert pull["title"] == "[Backport] [Bugfix] Count the first item (acme/shop#12)"
    for words in (
        "It was skipped.",
        "`test_total` fails with",
        "| Failed | 1 | 0 |",
        "searched the open pull requests",
    ):
        assert words in pull["body"]
    [status] = hosted.api("GET", f"commits/{pull['head']['sha']}/statuses")
    assert (status["context"], status["status"]) == ("backport/proof", "success")
    assert (snapshot(fork.path), fork.git("branch", "-v"), fork.git("status", "--porcelain", "--branch")) == before
    branch = hosted.checkout(pull["head"]["ref"])
    assert branch.read(PRICES) == FIXED and not (branch.path / "unpushed.py").exists()
    assert backport("audit", "-C", branch).code == 0
    assert token not in done.out + done.err + pull["body"] + branch.git("log", "-p")
    assert not (tmp_path / "stored").exists()

    command = shlex.split(re.search(r"^backport (apply .*)$", pull["body"], re.MULTILINE)[1])
    command[command.index("--from") + 1] = hosted.shop.upstream
    assert backport(*command, "-C", branch, "--json").result["proof"] == "proven"


def test_it_is_updated_until_a_person_pushes(hosted):
    [first] = hosted.pr(hosted.shop.fix, QUICK)
    [status] = hosted.api("GET", f"commits/{first['commit']}/statuses")
    assert status["status"] == "warning" and "**unverified**" in hosted.pulls()[0]["body"]
    moved = hosted.push("main", {"README.md": "Our shop\n"})

    [second] = hosted.pr(hosted.shop.fix, QUICK, "--separate-record")

    assert (second["action"], second["number"]) == ("updated", first["number"])
    assert hosted.checkout(branch_of(hosted)).git("rev-parse", "HEAD~2") == moved
    assert backport("audit", "-C", hosted.colleague).code == 0
    assert moved[:12] in hosted.pulls()[0]["body"]

    theirs, body = hosted.push(branch_of(hosted), {}, "Reviewed"), hosted.pulls()[0]["body"]
    [third] = hosted.pr(hosted.shop.fix, QUICK)

    assert (third["action"], hosted.branches()[branch_of(hosted)]) == ("left-alone", theirs)
    assert [pull["body"] for pull in hosted.pulls()] == [body]


def test_a_duplicate_that_does_not_name_the_fix_and_has_no_test(hosted):
    hosted.open_by_hand("docs", {"README.md": "Ours\n"}, "Reword")
    number = hosted.open_by_hand("tidy", {PRICES: FIXED.replace("0.2", "0.25")}, "Tidy the prices")

    [outcome] = hosted.pr(hosted.shop.fix, QUICK)

    assert (outcome["action"], outcome["number"]) == ("duplicate", number)
    assert len(hosted.pulls()) == 2 and branch_of(hosted) not in hosted.branches()


def test_a_reference_counts_only_with_code_that_bears_it_out(hosted):
    hosted.push("release", {}, start="main")
    hosted.open_by_hand("for-release", {PRICES: FIXED}, "Backport acme/shop#12", base="release")
    talk = hosted.open_by_hand("tax", {PRICES: BUGGY.replace("0.2", "0.25")}, "Raise the tax", "Unlike acme/shop#12.")

    [outcome] = hosted.pr(hosted.shop.fix, QUICK, "--dry-run")

    assert outcome["action"] == "would-open" and branch_of(hosted) not in hosted.branches()
    assert "searched 1 open pull request " in outcome["description"]
    assert f"named, and not carried, in #{talk}" in outcome["description"]

    own_words = hosted.open_by_hand("own", {PRICES: RESOLVED}, "Count all", f"After {hosted.shop.fix[:9]}.")
    [outcome] = hosted.pr(hosted.shop.fix, QUICK)
    assert (outcome["action"], outcome["number"]) == ("duplicate", own_words)


def test_each_base_gets_its_own_and_a_conflict_can_be_finished_from_its_draft(hosted):
    hosted.push("release/1", {PRICES: REWRITTEN}, start="main")
    hosted.push("release/2", {PRICES: FIXED, "tests/test_prices.py": TEST}, start="main")
    bases = ("--base", "release/1", "--base", "main", "--base", "release/2")
    assert hosted.run("pr", hosted.shop.fix, QUICK, "--base", "main", "--base", "relase").code == 2
    assert not hosted.pulls()

    outcomes = hosted.pr(hosted.shop.fix, QUICK, *bases, code=1)
    assert [one["action"] for one in outcomes] == ["stopped", "opened", "not-needed"]

    for action in ("opened", "updated"):
        [outcome] = hosted.pr(hosted.shop.fix, QUICK, "--base", "release/1", "--draft", code=1)
        draft = hosted.pulls()[-1]
        assert (outcome["action"], draft["draft"], draft["base"]["ref"]) == (action, True, "release/1")
    assert "`shop/prices.py`, in `total`" in draft["body"] and "reversed(items)" in draft["body"]
    assert hosted.api("GET", f"commits/{outcome['commit']}/statuses")[0]["status"] == "failure"

    person = hosted.colleague
    for line in re.search(r"```sh\n(.*?)\n```", draft["body"], re.DOTALL)[1].splitlines():
        program, *words = shlex.split(line.replace("https://example.com/acme/shop", str(hosted.shop.upstream.path)))
        if program == "git":
            person.git(*words)
        elif program == "#":
            write_files(person.path, {PRICES: RESOLVED})
        else:
            assert backport(*words, "-C", person).code == ("--markers" in words)
    assert hosted.checkout(draft["head"]["ref"]).read(PRICES) == RESOLVED


def test_closing_declines_also_once_the_branch_is_deleted(hosted):
    [first] = hosted.pr(hosted.shop.fix, QUICK)
    hosted.api("PATCH", f"pulls/{first['number']}", state="closed")
    hosted.colleague.git("push", "-q", "origin", "--delete", branch_of(hosted))

    [second] = hosted.pr(hosted.shop.fix, QUICK, code=1)
    assert (second["action"], second["number"], hosted.pulls()) == ("declined", first["number"], [])
    assert hosted.pr(hosted.shop.fix, QUICK, "--again")[0]["action"] == "opened"


def test_a_run_that_is_killed_between_push_and_open_is_finished_by_the_next(hosted):
    """The clone's hook for changed refs kills it, when git notes the pushed branch."""
    hook = hosted.shop.fork.path / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ngrep -q refs/remotes/origin/backport && [ "$1" = committed ] && kill -9 $RUN\nexit 0\n')
    hook.chmod(0o755)
    command = [sys.executable, "-m", "backport", "pr", hosted.shop.fix, QUICK, *hosted.shop.where]

    killed = subprocess.run(["sh", "-c", 'RUN=$$ exec "$@"', "sh", *command], capture_output=True, check=False)

    assert killed.returncode == -9 and branch_of(hosted) in hosted.branches() and not hosted.pulls()
    hook.unlink()
    assert hosted.pr(hosted.shop.fix, QUICK)[0]["action"] == "opened"
    assert [pull["head"]["ref"] for pull in hosted.pulls()] == [branch_of(hosted)]


def test_a_batch_leads_with_a_table_and_covers_its_fixes(hosted):
    other = hosted.shop.upstream.commit({"README.md": "The shop\n"}, "Fix the name, @acme (#13)\n\nFixes #1")
    hosted.api("POST", "issues", title="Ours")

    [batch] = hosted.pr(hosted.shop.fix, other, QUICK)

    assert batch["description"].startswith("| Fix |") and batch["title"].endswith("and 1 more")
    assert [(one["action"], one["number"]) for one in hosted.pr(other, QUICK)] == [("duplicate", batch["number"])]
    assert [(one["action"], one["number"]) for one in hosted.pr(other, hosted.shop.fix, QUICK)] == [("updated", 2)]
    hosted.merge(batch["number"])
    assert hosted.pr(other, QUICK)[0]["action"] == "not-needed"
    assert hosted.api("GET", "issues/1")["state"] == "open"


@pytest.mark.parametrize(
    ("token", "arguments", "code", "words"),
    [
        ("", [], 2, "Set GITEA_TOKEN"),
        ("a-token-that-expired", [], 4, "401"),
        ("two\nlines", [], 2, "characters that no token has"),
        ("anything", ["--remote", "ours"], 2, "There are: origin"),
        ("anything", ["--forge", "gitlab"], 2, "Set GITLAB_TOKEN"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(hosted, monkeypatch, token, arguments, code, words):
    monkeypatch.setenv("GITEA_TOKEN", token)
    done = hosted.run("pr", hosted.shop.fix, *arguments)
    assert (done.code, done.out) == (code, "") and words in done.err
    assert not token or token not in done.err
