"""`continue` and `--resolver` record only what the resolution holds, and never hide a commit or lose the queue."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import backport
from support.git import Repo, write_files
from support.shop import BUGGY, FIXED, PRICES, RESOLVED, REWRITTEN, START

TAX = "shop/tax.py"
OLD_TAX, NEW_TAX = "def tax(amount):\n    return amount * 2\n", "def tax(amount):\n    return amount * 0.2\n"


@pytest.fixture
def upstream(tmp_path):
    return Repo(tmp_path / "upstream", START | {TAX: OLD_TAX})


@pytest.fixture
def fork(upstream, tmp_path):
    fork = upstream.clone(tmp_path / "fork")
    fork.commit({PRICES: REWRITTEN})
    return fork


def stop_at_markers(upstream, fork, *fixes):
    assert backport("apply", *fixes, "--from", upstream, "-C", fork, "--markers").code == 1


@pytest.mark.parametrize("resolution", [REWRITTEN, REWRITTEN.replace("[:-1]:", "[:-1]:  # Kept as it was.") + "\n"])
def test_the_forks_side_is_no_resolution(upstream, fork, resolution):
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED, "README.md": "Fixed\n"}))
    write_files(fork.path, {PRICES: resolution})
    done = backport("continue", "-C", fork, "--no-verify", "--json")
    assert (done.code, done.result["problems"][0]["kind"]) == (1, "nothing-to-carry")


@pytest.mark.parametrize(
    ("files", "left_out"), [({PRICES: REWRITTEN}, PRICES), ({PRICES: RESOLVED, TAX: OLD_TAX}, TAX)]
)
def test_a_resolution_that_drops_a_part_is_partial(upstream, fork, files, left_out):
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED, TAX: NEW_TAX}))
    write_files(fork.path, files)
    result = backport("continue", "-C", fork, "--json").result
    assert (result["status"], result["partial"], result["left_out"]) == ("applied", True, [left_out])
    assert left_out not in {hunk["path"] for hunk in result["hunks"]}


def test_a_resolution_that_only_adds_lines_is_one(upstream, fork):
    guard = "    if not items:\n        return 0\n"
    ours = BUGGY.replace("    amount = 0\n", "    amount = 0\n    if items is None:\n        raise TypeError\n")
    fork.commit({PRICES: ours})
    stop_at_markers(upstream, fork, upstream.commit({PRICES: BUGGY.replace("    for ", guard + "    for ")}))
    write_files(fork.path, {PRICES: ours.replace("    for ", guard + "    for ")})
    assert backport("continue", "-C", fork, "--no-verify", "--json").result["status"] == "applied"


def resolver(tmp_path, files):
    script = f"import pathlib\nfor name, text in {files!r}.items():\n    pathlib.Path(name).write_text(text)\n"
    return shlex.join([sys.executable, str(write_files(tmp_path / "tools", {"resolve.py": script}) / "resolve.py")])


def test_a_resolver_that_keeps_the_forks_side_resolves_nothing(upstream, fork, tmp_path):
    fix = upstream.commit({PRICES: FIXED, "README.md": "Fixed\n"})
    done = backport("apply", fix, "--from", upstream, "-C", fork, "--resolver", resolver(tmp_path, {PRICES: REWRITTEN}))
    assert (done.code, fork.read("README.md")) == (1, "Shop\n")


def test_a_resolvers_further_edits_are_recorded_and_never_overwrite_unsaved_work(upstream, fork, tmp_path):
    command = resolver(tmp_path, {PRICES: RESOLVED, TAX: NEW_TAX, "pyproject.toml": "[tool]\n", "run.log": "done"})
    words = ("apply", upstream.commit({PRICES: FIXED}), "--from", upstream, "-C", fork, "--resolver", command, "--json")
    write_files(fork.path, {TAX: "UNSAVED = 1\n"})
    assert (backport(*words).code, fork.read(TAX)) == (2, "UNSAVED = 1\n")
    fork.git("checkout", "--", TAX)
    hunks = backport(*words).result["hunks"]
    assert {hunk["path"] for hunk in hunks if hunk["rule"] == "resolver"} == {PRICES, TAX, "pyproject.toml"}


@pytest.mark.parametrize("move", [("checkout", "-qf", "--detach", "HEAD~1"), ("reset", "-q", "--hard", "HEAD~1")])
def test_continue_refuses_where_the_checkout_has_moved(upstream, fork, move):
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED}))
    fork.git(*move)
    done = backport("continue", "-C", fork)
    assert (done.code, "another version" in done.err, fork.read(PRICES)) == (2, True, BUGGY)


def test_continue_takes_a_resolution_on_a_new_branch(upstream, fork):
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED}))
    write_files(fork.path, {PRICES: RESOLVED})
    fork.git("add", "-A")
    fork.git("switch", "-qc", "backports")
    assert backport("continue", "-C", fork).code == 0


def test_an_error_after_the_commit_reports_both_and_keeps_the_queue(upstream, fork):
    first, second = upstream.commit({PRICES: FIXED}), upstream.commit({TAX: NEW_TAX})
    stop_at_markers(upstream, fork, first, second)
    write_files(fork.path, {PRICES: RESOLVED, TAX: OLD_TAX + "UNSAVED = 1\n"})

    done = backport("continue", "-C", fork, "--json")

    assert (done.code, done.result["commit"], done.json["error"]["kind"]) == (2, fork.git("rev-parse", "HEAD"), "input")
    assert backport("status", "-C", fork, "--json").json["pending"] == second[:12]
    fork.git("checkout", "--", TAX)
    assert (backport("continue", "-C", fork).code, fork.read(TAX)) == (0, NEW_TAX)
    assert backport("status", "-C", fork, "--json").json["pending"] is None


def test_abort_drops_a_queue_that_stopped(upstream, fork):
    first, second = upstream.commit({PRICES: FIXED}), upstream.commit({TAX: NEW_TAX.replace("0.2", "RATE")})
    stop_at_markers(upstream, fork, first, second)
    write_files(fork.path, {PRICES: RESOLVED})
    assert backport("continue", "-C", fork, "--json").json["waiting"] == [second[:12]]
    assert backport("abort", "-C", fork, "--json").json["dropped"] == [second[:12]]
    assert (backport("continue", "-C", fork).code, fork.read(PRICES)) == (2, RESOLVED)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("redirection", ["--json >/dev/full", ">/dev/full 2>&1"])
def test_a_lost_report_does_not_change_the_exit_code(upstream, fork, redirection):
    fix = upstream.commit({TAX: NEW_TAX})
    for words, text in ((["apply", fix, "--from", str(upstream.path)], NEW_TAX), (["revert", fix], OLD_TAX)):
        command = f"{shlex.join([sys.executable, '-m', 'backport', *words])} {redirection}"
        assert subprocess.run(command, shell=True, cwd=fork.path).returncode == 0
        assert fork.git("show", f"HEAD:{TAX}") + "\n" == text


def test_an_unrelated_edit_does_not_hide_a_conflict_that_was_dropped(upstream, fork):
    own_tax = OLD_TAX.replace("amount * 2", "sum([amount, amount])")
    fork.commit({TAX: own_tax})
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED, TAX: NEW_TAX}))
    write_files(fork.path, {PRICES: RESOLVED.replace("TAX = 0.2", "TAX = 0.25\n\n\n"), TAX: own_tax})
    assert backport("continue", "-C", fork, "--no-verify", "--json").result["left_out"] == [TAX]


def test_a_later_commit_is_not_taken_for_the_resolution(upstream, fork):
    stop_at_markers(upstream, fork, upstream.commit({PRICES: FIXED}))
    fork.git("reset", "-q", "--hard")
    fork.commit({PRICES: REWRITTEN.replace("TAX = 0.2", "TAX = 0.25")})
    assert backport("continue", "-C", fork).code == 2
