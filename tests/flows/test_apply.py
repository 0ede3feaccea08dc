import json

import pytest

import backport as api
from support.cli import backport
from support.git import Repo, snapshot, write_files
from support.shop import AUTHOR, BUGGY, FIXED, PRICES, REWRITTEN, TEST, patch


def test_a_commit_is_proven_by_its_own_test_and_credited(shop):
    done = backport("apply", shop.fix, *shop.where, "--signoff", "--json")
    assert (done.code, done.result["status"], done.result["proof"]) == (0, "applied", "proven")
    assert done.result["commit"] == shop.fork.git("rev-parse", "HEAD")
    assert shop.fork.read(PRICES) == FIXED
    assert shop.fork.git("status", "--porcelain") == ""
    assert (
        shop.fork.git("log", "-1", "--format=%an <%ae>%n%s")
        == f"{AUTHOR}\n[Bugfix] Count the first item (acme/shop#12)"
    )
    assert f"(cherry picked from commit {shop.fix})" in shop.fork.git("log", "-1", "--format=%B")
    trailers = shop.fork.git("log", "-1", "--format=%(trailers)")
    for expected in ("Co-authored-by: Helper", "Signed-off-by: Maintainer", done.result["record"]):
        assert expected in trailers
    statement = json.loads(shop.fork.read(f".backport/{done.result['record']}"))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"


def test_a_second_apply_changes_nothing(shop):
    backport("apply", shop.fix, *shop.where, "--no-verify")
    before, head = snapshot(shop.fork.path), shop.fork.git("rev-parse", "HEAD")
    done = backport("apply", shop.fix, *shop.where, "--json")
    assert (done.code, done.result["status"], done.result["proof"]) == (0, "present", "passes")
    assert (snapshot(shop.fork.path), shop.fork.git("rev-parse", "HEAD")) == (before, head)


def test_a_dry_run_writes_nothing(shop):
    before = snapshot(shop.fork.path)
    done = backport("apply", shop.fix, *shop.where, "--dry-run", "--no-verify", "--json")
    assert (done.code, done.result["status"]) == (0, "applies")
    assert "+    for item in items:" in done.result["diff"]
    assert snapshot(shop.fork.path) == before


def test_no_commit_changes_only_the_work_tree(shop):
    head = shop.fork.git("rev-parse", "HEAD")
    assert backport("apply", shop.fix, *shop.where, "--no-commit", "--no-verify").code == 0
    assert shop.fork.read(PRICES) == FIXED
    assert (shop.fork.git("rev-parse", "HEAD"), shop.fork.git("diff", "--cached")) == (head, "")


def test_a_fix_that_its_test_does_not_bear_out_is_rejected(shop):
    shop.fork.commit({PRICES: BUGGY.replace("return amount", "return amount * 2")})
    before = snapshot(shop.fork.path)
    done = backport("apply", shop.fix, *shop.where, "--json")
    assert (done.code, done.result["status"], done.result["proof"]) == (3, "rejected", "still-red")
    assert snapshot(shop.fork.path) == before


@pytest.mark.parametrize(
    ("wanted", "reason"), [("> 0", "passes without the fix too"), ("== 4", "same way on upstream's own fixed tree")]
)
def test_a_test_that_says_nothing_about_the_fork_leaves_the_fix_unverified(shop, wanted, reason):
    shop.upstream.git("reset", "--hard", "HEAD~")
    fix = shop.upstream.commit({PRICES: FIXED, "tests/test_prices.py": TEST.replace("== 3", wanted)}, "Fix")
    done = backport("apply", fix, *shop.where, "--json")
    assert (done.code, done.result["status"], done.result["proof"]) == (0, "applied", "unverified")
    assert reason in done.result["evidence"]["reason"]


def test_upstream_tests_that_cannot_run_leave_the_fix_unverified(shop):
    shop.upstream.git("reset", "--hard", "HEAD~")
    fix = shop.upstream.commit({PRICES: FIXED, "tests/test_prices.py": f"import absent_library\n{TEST}"}, "Fix")
    assert backport("apply", fix, *shop.where, "--require-proof").code == 3
    result = backport("apply", fix, *shop.where, "--json").result
    assert (result["status"], result["proof"]) == ("applied", "unverified")
    assert "absent_library" in result["evidence"]["reason"]


def test_a_conflict_shows_both_sides_by_function(shop):
    shop.fork.commit({PRICES: REWRITTEN})
    before = snapshot(shop.fork.path)
    done = backport("apply", shop.fix, *shop.where)
    assert done.code == 1
    for expected in ("in total", "+    for item in items:", "list(reversed(items))", "Nothing was written"):
        assert expected in done.out
    assert snapshot(shop.fork.path) == before


def test_strict_refuses_an_unproven_resolution(shop):
    shop.fork.commit({PRICES: BUGGY.replace("amount += item", "amount += abs(item)")})
    assert backport("apply", shop.fix, *shop.where, "--no-verify", "--strict").code == 3
    assert "needs review" in backport("apply", shop.fix, *shop.where, "--no-verify", "--dry-run").out
    result = backport("apply", shop.fix, *shop.where, "--strict", "--json").result
    assert (result["method"], result["proof"], result["needs_review"]) == ("resolved", "proven", False)


def test_force_overrides_a_broken_result_and_the_record_says_so(shop):
    fix = shop.upstream.commit({PRICES: FIXED.replace("len(items)", "measure(items)")}, "Fix the count")
    assert backport("apply", fix, *shop.where, "--json").result["status"] == "broken"
    result = backport("apply", fix, *shop.where, "--force", "--json").result
    assert (result["status"], result["forced"]) == ("applied", True)
    assert "--force" in backport("report", "pr", "-C", shop.fork).out


def test_onto_makes_a_branch_in_a_bare_repository(shop, tmp_path):
    shop.fork.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    arguments = ("--from", shop.upstream, "-C", tmp_path / "bare", "--onto", "main", "--branch", "fixed", "--json")
    done = backport("apply", shop.fix, *arguments)
    assert done.result["proof"] == "proven"
    assert shop.fork.git("-C", tmp_path / "bare", "show", f"fixed:{PRICES}") == FIXED.strip()
    assert shop.fork.git("-C", tmp_path / "bare", "show", f"main:{PRICES}") == BUGGY.strip()
    assert backport("apply", shop.fix, *arguments).code == 2


@pytest.mark.parametrize("option", [("--include", "shop"), ("--exclude", "tests/**")])
def test_what_is_left_out_is_reported_and_still_proves(shop, option):
    result = backport("apply", shop.fix, *shop.where, *option, "--json").result
    assert (result["left_out"], result["proof"]) == (["tests/test_prices.py"], "proven")
    assert not (shop.fork.path / "tests").exists()


def test_a_wheel_gets_no_tests(shop, tmp_path):
    site = write_files(tmp_path / "site", {"shop/__init__.py": "", PRICES: BUGGY, "shop-1.dist-info/METADATA": ""})
    result = backport("apply", shop.fix, "--from", shop.upstream, "-C", site, "--json").result
    assert (result["status"], result["left_out"]) == ("applied", ["tests/test_prices.py"])


@pytest.fixture
def series(tmp_path):
    files = {"a.txt": "1\n", "one.patch": patch("a.txt", 1, 2), "two.patch": patch("a.txt", 2, 3)}
    return Repo(tmp_path / "series", files | {"backport.yaml": "series: [one.patch, two.patch]\n"})


def test_a_bare_apply_takes_the_series_in_order(series):
    assert backport("status", "--check", "-C", series).code == 1
    assert backport("apply", "-C", series).code == 0
    assert (series.read("a.txt"), series.git("rev-list", "--count", "HEAD")) == ("3\n", "3")
    assert backport("status", "--check", "-C", series).code == 0
    assert [result["status"] for result in backport("apply", "-C", series, "--json").json["results"]] == ["present"] * 2


def test_a_series_is_written_whole_or_not_at_all(series):
    series.commit({"two.patch": patch("a.txt", 8, 9)})
    assert backport("apply", "-C", series).code == 1
    assert series.read("a.txt") == "1\n"


@pytest.mark.parametrize(("check", "code"), [("grep -q 2 {files}", 0), ("grep -q 7 {files}", 3)])
def test_the_forks_checks_run_on_the_result(series, check, code):
    series.commit({"backport.yaml": f"checks:\n  - name: look\n    run: {check}\n"})
    done = backport("apply", series.path / "one.patch", "-C", series, "--json")
    assert (done.code, done.result["checks"][0]["name"]) == (code, "look")
    assert series.read("a.txt") == ("1\n" if code else "2\n")


def test_git_diff_check_sees_the_change(series):
    files = {"backport.yaml": "checks: [{name: space, run: git diff --check}]\n", "bad.patch": patch("a.txt", 1, "2 ")}
    series.commit(files)
    assert backport("apply", series.path / "bad.patch", "-C", series).code == 3


def test_records_can_be_kept_outside(shop, tmp_path):
    records = tmp_path / "records"
    backport("apply", shop.fix, *shop.where, "--records", records, "--no-verify")
    assert not (shop.fork.path / ".backport").exists()
    assert backport("verify", shop.fix, *shop.where, "--records", records).code == 0
    assert sorted(path.name.split(".")[1] for path in records.iterdir()) == ["applied", "verified"]
    assert backport("audit", "-C", shop.fork, "--records", records).code == 0


def test_verify_is_the_gate(shop):
    assert backport("verify", shop.fix, *shop.where).code == 1
    backport("apply", shop.fix, *shop.where, "--no-verify")
    assert backport("verify", shop.fix, *shop.where).code == 0
    shop.fork.commit({"shop/__init__.py": "from shop import prices\n\nprices.total = len\n"})
    assert backport("verify", shop.fix, *shop.where).code == 3


def test_a_carried_commit_is_known_from_its_record(shop):
    shop.fork.commit({PRICES: BUGGY.replace("amount += item", "amount += abs(item)")})
    backport("apply", shop.fix, *shop.where, "--no-verify")
    repair = shop.upstream.commit({PRICES: FIXED.replace("in items:", "in items or ():")}, "Fix None")
    result = backport("status", *shop.where, "--json").result
    assert (result["status"], result["needs_review"], result["follow_ups"][0]["commit"]) == ("present", True, repair)
    result = backport("verify", "-C", shop.fork, "--json").result
    assert (result["proof"], result["needs_review"]) == ("passes", False)


def test_status_runs_none_of_the_forks_code(shop, tmp_path):
    shop.fork.commit({"shop/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"})
    backport("record", shop.fix, *shop.where, "--name", "first-item")
    for command in (["status", *shop.where], ["scan", *shop.where], ["list"], ["show", "first-item"], ["audit"]):
        assert backport(*command, "-C", shop.fork).code == 0
    assert not (tmp_path / "ran").exists()


def test_the_python_api_gives_results(shop):
    where = {"target": shop.fork, "upstream": shop.upstream}
    assert [result.status for result in api.status(shop.fix, **where)] == ["applies"]
    assert [(result.status, result.proof) for result in api.apply(shop.fix, **where)] == [("applied", "proven")]
    assert [result.proof for result in api.verify(shop.fix, **where)] == ["passes"]
    with pytest.raises(api.InputError):
        api.status("unknown", target=shop.fork)


def test_a_fork_that_took_the_fix_without_its_test_has_it(shop):
    shop.fork.commit({PRICES: FIXED})
    before = snapshot(shop.fork.path)
    for command in ("apply", "verify"):
        done = backport(command, shop.fix, *shop.where, "--json")
        assert (done.code, done.result["status"], done.result["proof"]) == (0, "present", "passes")
    assert done.result["left_out"] == ["tests/test_prices.py"]
    assert snapshot(shop.fork.path) == before


def test_a_fix_after_which_its_module_no_longer_loads_is_rejected(shop):
    shop.upstream.git("reset", "-q", "--hard", "HEAD~")
    fix = shop.upstream.commit({PRICES: FIXED + "SHARE = 1 / int(TAX)\n", "tests/test_prices.py": TEST})
    done = backport("apply", fix, *shop.where, "--json")
    assert (done.code, done.result["proof"], shop.fork.read(PRICES)) == (3, "still-red", BUGGY)
