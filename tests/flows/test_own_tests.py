"""Ways to a proof for a fix without a test: `--test`, `--test-writer`, `prove`, `new` and `scan --prove`."""

import shlex
import sys
from pathlib import Path

import pytest

from support.cli import backport
from support.git import write_files
from support.shop import BUGGY, FIXED, PRICES, TEST

ALWAYS_GREEN = TEST.replace("total([1, 2]) == 3", "total([]) == 0")
ALWAYS_RED = TEST.replace("== 3", "== 4")
READS_SOURCE = f"import inspect\n{ALWAYS_GREEN}    assert '[1:]' not in inspect.getsource(total)\n"


@pytest.fixture
def bare(shop):
    """The shop, with a fix that brings no test."""
    shop.upstream.git("reset", "-q", "--hard", "HEAD~1")
    shop.fix = shop.upstream.commit({PRICES: FIXED}, "Count the first item\n\nIt was skipped.")
    return shop


def test_a_test_from_outside_proves_the_fix_and_is_kept_for_verify(bare, tmp_path):
    test = write_files(tmp_path, {"repro.py": "\ufeff" + TEST.replace("\n", "\r\n") + "def test_other():\n    1 / 0\n"})
    result = backport("apply", bare.fix, *bare.where, "--test", f"{test}/repro.py::test_total", "--json").result
    assert (result["proof"], [file["path"] for file in result["files"]]) == ("proven", [PRICES])
    (test / "repro.py").unlink()

    assert backport("verify", "-C", bare.fork, "--json").result["proof"] == "passes"
    bare.fork.commit({PRICES: FIXED.replace("amount = 0", "amount = 1")})
    assert backport("verify", "-C", bare.fork).code == 3


@pytest.mark.parametrize(
    ("test", "status", "proof"), [(ALWAYS_GREEN, "applies", "unverified"), (ALWAYS_RED, "rejected", "still-red")]
)
def test_the_users_test_is_judged_like_any_other(bare, test, status, proof):
    bare.fork.commit({"tests/test_mine.py": test})
    result = backport("apply", bare.fix, *bare.where, "--test", "tests/test_mine.py", "--dry-run", "--json").result
    assert (result["status"], result["proof"]) == (status, proof)


def test_a_test_that_is_not_there_or_is_for_two_fixes_is_refused(bare):
    assert "is not a Python file" in backport("apply", bare.fix, *bare.where, "--test", "nothing.py").err
    other = bare.upstream.commit({"README.md": "The shop\n"})
    assert "--test is for one fix" in backport("apply", bare.fix, other, *bare.where, "--test", PRICES).err


def writer(folder, *tries):
    """A program that writes each of these tests in turn, tries it by the brief's script, and keeps the briefs."""
    script = f"""\
import pathlib, re, subprocess, sys
test, task = map(pathlib.Path, sys.argv[1:])
folder = pathlib.Path({str(folder)!r})
number = len(list(folder.glob("brief-*")))
test.write_text({tries!r}[number])
command = re.search(r"^sh \\S+", task.read_text(), re.M)[0]
sides = ("", " --without-fix") if test.read_text() == {TEST!r} else ()
codes = [subprocess.run(command + side, shell=True).returncode for side in sides]
(folder / f"brief-{{number}}").write_text(f"{{task.read_text()}}{{codes}}")
"""
    return (
        f"{shlex.join([sys.executable, str(write_files(folder, {'write.py': script}) / 'write.py')])} {{test}} {{task}}"
    )


def test_a_writer_hears_why_and_tries_again(bare, tmp_path):
    command = writer(tmp_path / "writer", READS_SOURCE, ALWAYS_GREEN, TEST)
    result = backport("apply", bare.fix, *bare.where, "--test-writer", command, "--with-test", "--json").result

    assert (result["proof"], result["evidence"]["own_test"]["writer"]) == ("proven", command)
    assert bare.fork.read(result["evidence"]["own_test"]["tests"][0]) == TEST
    brief = (tmp_path / "writer/brief-2").read_text()
    for words in ("It was skipped.", "+    for item in items:", "`shop.prices`", "reads the source", "passes without"):
        assert words in brief
    assert brief.endswith("[0, 1]")


@pytest.mark.parametrize(("command", "words"), [(None, "does not count"), ("echo cannot; true", "wrote no test")])
def test_a_writer_that_fails_leaves_the_fix_unverified(bare, tmp_path, command, words):
    command = command or writer(tmp_path / "writer", ALWAYS_RED, ALWAYS_RED)
    result = backport("apply", bare.fix, *bare.where, "--test-writer", command, "--json").result
    assert (result["status"], result["proof"], result["evidence"]["own_test"]) == ("applied", "unverified", None)
    assert words in result["evidence"]["reason"]


@pytest.mark.parametrize(("wanted", "holds"), [("total([0, 2]) == 2", True), ("total([1, 2]) == 2", False)])
def test_an_unverified_fix_gets_what_can_be_seen(bare, wanted, holds):
    bare.fork.commit({"tests/test_old.py": TEST.replace("total([1, 2]) == 3", wanted)})
    result = backport("apply", bare.fix, *bare.where, "--json").result
    assert (result["status"], result["proof"]) == ("applied", "unverified")
    seen = [(one["kind"], one["holds"]) for one in result["evidence"]["observations"]]
    assert seen == [("same-as-upstream", True), ("imports", True), ("existing-tests", holds)]


def test_a_missing_package_is_not_blamed_on_the_fix(bare):
    bare.fork.commit({PRICES: "import a_package_that_is_not_installed\n" + BUGGY.replace("amount = 0", "amount = 0.0")})
    observations = backport("apply", bare.fix, *bare.where, "--json").result["evidence"]["observations"]
    assert [one["holds"] for one in observations] == [False, None, None]


def test_prove_takes_a_cherry_picked_fix_out_and_writes_only_a_record(shop):
    assert backport("prove", shop.fix, *shop.where).code == 1
    shop.fork.commit({PRICES: FIXED}, "Count the first item, by hand")

    done = backport("prove", shop.fix, *shop.where, "--json")

    assert (done.code, done.result["status"], done.result["proof"]) == (0, "present", "proven")
    assert shop.fork.git("show", "--name-only", "--format=") == f".backport/{done.result['record']}"
    assert backport("audit", "-C", shop.fork).code == 0


def test_prove_without_a_test_records_nothing(bare):
    backport("apply", bare.fix, *bare.where, "--no-verify")
    done = backport("prove", "-C", bare.fork, "--json")
    assert (done.code, done.result["proof"], done.result["record"]) == (3, "unverified", None)


@pytest.mark.parametrize("is_committed", [False, True])
def test_new_makes_a_patch_set_whose_test_loads_the_changed_code(shop, is_committed):
    write_files(shop.fork.path, {PRICES: FIXED})
    if is_committed:
        shop.fork.commit({}, "Count the first item")
    test = Path(backport("new", "first-item", "-C", shop.fork, "--json").result["test"])
    assert "from shop.prices import total\n" in test.read_text()

    head, _, _ = test.read_text().partition("    pytest.skip")
    test.write_text(f"{head}    assert total([1, 2]) == 3\n")

    assert backport("prove", "first-item", "-C", shop.fork, "--dry-run", "--json").result["proof"] == "proven"
    assert backport("new", "first-item", "-C", shop.fork, "--json").result["status"] == "unchanged"
    assert "assert total" in test.read_text()


def test_scan_proves_what_would_land_once_and_in_shards(shop, monkeypatch):
    shop.upstream.commit({"README.md": "The shop\n"}, "Fix the name")
    words = ("scan", *shop.where, "--prove", "--json")
    assert [entry["proof"] for entry in backport(*words).json["results"]] == ["proven", "unverified"]

    monkeypatch.setattr("backport.flows.trial.run_tests", None)
    shards = [backport(*words, "--shard", f"{number}/2").json["results"] for number in (1, 2)]
    assert sorted(entry["proof"] for shard in shards for entry in shard) == ["proven", "unverified"]
