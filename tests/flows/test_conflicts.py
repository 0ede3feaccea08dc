import shlex
import sys

import pytest

from support.cli import backport
from support.git import snapshot, write_files
from support.shop import PRICES, RESOLVED, REWRITTEN, patch


@pytest.fixture
def shop(shop):
    shop.fork.commit({PRICES: REWRITTEN})
    return shop


def test_markers_then_continue(shop):
    assert backport("apply", shop.fix, *shop.where, "--markers").code == 1
    assert "<<<<<<< " in shop.fork.read(PRICES)
    assert f"UU {PRICES}" in shop.fork.git("status", "--porcelain")
    assert backport("status", "-C", shop.fork, "--json").json["pending"] == shop.fix[:12]
    assert backport("apply", shop.fix, *shop.where).code == 2
    assert backport("continue", "-C", shop.fork, "--json").result["problems"][0]["kind"] == "markers"

    write_files(shop.fork.path, {PRICES: RESOLVED})
    result = backport("continue", "-C", shop.fork, "--json").result
    assert (result["status"], result["method"], result["proof"]) == ("applied", "resolved", "proven")
    assert shop.fork.git("status", "--porcelain") == ""
    assert backport("status", shop.fix, *shop.where, "--check").code == 0
    assert backport("audit", "-C", shop.fork).code == 0


def test_continue_takes_a_resolution_that_git_has_staged(shop):
    backport("apply", shop.fix, *shop.where, "--markers", "--no-verify")
    write_files(shop.fork.path, {PRICES: RESOLVED})
    shop.fork.git("add", "-A")
    assert backport("continue", "-C", shop.fork).code == 0
    assert shop.fork.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("resolution", "code"), [(RESOLVED.replace("reversed", "backwards"), 1), (RESOLVED.replace("+= item", "+= 1"), 3)]
)
def test_a_resolution_is_checked_and_proven(shop, resolution, code):
    backport("apply", shop.fix, *shop.where, "--markers")
    write_files(shop.fork.path, {PRICES: resolution})
    assert backport("continue", "-C", shop.fork).code == code
    assert shop.fork.read(PRICES) == resolution


def test_abort_undoes_only_our_writes(shop):
    write_files(shop.fork.path, {"README.md": "Staged\n", "notes.txt": "Untracked\n"})
    shop.fork.git("add", "README.md")
    before, state = snapshot(shop.fork.path), shop.fork.git("status", "--porcelain")
    backport("apply", shop.fix, *shop.where, "--markers")
    assert backport("abort", "-C", shop.fork).code == 0
    assert (snapshot(shop.fork.path), shop.fork.git("status", "--porcelain")) == (before, state)
    assert backport("continue", "-C", shop.fork).code == 2


def test_abort_keeps_edits_made_meanwhile(shop):
    backport("apply", shop.fix, *shop.where, "--markers")
    write_files(shop.fork.path, {PRICES: shop.fork.read(PRICES).replace("TAX = 0.2", "TAX = 0.3")})
    assert backport("abort", "-C", shop.fork, "--json").json["kept"]
    assert shop.fork.read(PRICES) == REWRITTEN.replace("TAX = 0.2", "TAX = 0.3")


def test_markers_in_a_plain_folder_leave_nothing_after_abort(shop):
    folder = shop.plain_folder(**{PRICES: REWRITTEN})
    before = snapshot(folder)
    backport("apply", shop.fix, "--from", shop.upstream, "-C", folder, "--markers")
    backport("abort", "-C", folder)
    assert snapshot(folder) == before
    assert not (folder / ".backport").exists()


def test_later_fixes_wait_for_continue(shop, tmp_path):
    write_files(tmp_path, {"name.patch": patch("README.md", "Shop", "Store")})
    backport("apply", shop.fix, tmp_path / "name.patch", *shop.where, "--markers", "--no-verify")
    assert shop.fork.read("README.md") == "Shop\n"
    write_files(shop.fork.path, {PRICES: RESOLVED})
    assert backport("continue", "-C", shop.fork).code == 0
    assert shop.fork.read("README.md") == "Store\n"


def test_a_saved_port_is_reused_where_the_same_conflict_returns(shop, tmp_path):
    library = ("--patches", tmp_path / "patches")
    backport("record", shop.fix, "--from", shop.upstream, "--name", "first-item", *library)
    backport("apply", "first-item", *library, "-C", shop.fork, "--markers", "--no-verify")
    write_files(shop.fork.path, {PRICES: RESOLVED})
    assert backport("continue", "-C", shop.fork, "--save-port", "reversed").code == 0

    sibling = shop.plain_folder("sibling", **{PRICES: f"import os\n{REWRITTEN}"})
    result = backport("apply", "first-item", *library, "-C", sibling, "--json").result
    assert (result["method"], result["proof"]) == ("adapted", "proven")
    assert (sibling / PRICES).read_text() == f"import os\n{RESOLVED}"
    assert backport("status", "first-item", *library, "-C", sibling, "--check").code == 0
    other = shop.plain_folder("other", **{PRICES: REWRITTEN.replace("[:-1]", "[:-2]")})
    assert backport("apply", "first-item", *library, "-C", other).code == 1


def resolver(tmp_path, text):
    write_files(tmp_path, {"answer": text})
    return f"cp {shlex.quote(str(tmp_path / 'answer'))} {{file}}"


def test_a_resolvers_answer_is_proven_and_recorded_as_its_work(shop, tmp_path):
    result = backport("apply", shop.fix, *shop.where, "--resolver", resolver(tmp_path, RESOLVED), "--json").result
    assert (result["status"], result["method"], result["proof"]) == ("applied", "resolved", "proven")
    record = shop.fork.read(f".backport/{result['record']}")
    assert '"resolver": "cp ' in record
    assert str(tmp_path) not in record


def test_a_resolver_gets_the_three_sides(shop):
    command = "git merge-file --theirs {fork} {base} {upstream} && cp {fork} {file}"
    assert backport("apply", shop.fix, *shop.where, "--resolver", command, "--no-verify").code == 0
    assert "for item in items:" in shop.fork.read(PRICES)


@pytest.mark.parametrize("command", ["false", "true", "no-such-program", f"{sys.executable} -c 'print(1)'"])
def test_a_failing_resolver_leaves_the_conflict(shop, command):
    before = snapshot(shop.fork.path)
    done = backport("apply", shop.fix, *shop.where, "--resolver", command, "--json")
    assert (done.code, done.result["problems"][-1]["kind"]) == (1, "resolver")
    assert snapshot(shop.fork.path) == before


def test_a_resolvers_wrong_answer_is_stopped(shop, tmp_path):
    command = resolver(tmp_path, RESOLVED.replace("reversed", "backwards"))
    assert backport("apply", shop.fix, *shop.where, "--resolver", command, "--json").result["status"] == "broken"
