"""Several fixes in one run: `--keep-going`, `--with-follow-ups`, `continue --skip`, ids on input, and the output."""

import io
import shlex
from types import SimpleNamespace

import pytest

from support.cli import backport
from support.git import write_files
from support.shop import FIXED, PRICES, RESOLVED, REWRITTEN, TEST

REPAIRED = FIXED.replace("in items:", "in items or ():")


@pytest.fixture
def three(shop):
    """The shop's fix, and one on either side of it in the list."""
    first = shop.upstream.commit({"shop/first.py": "FIRST = 1\n"}, "Fix the first thing")
    last = shop.upstream.commit({"shop/last.py": "LAST = 1\n"}, "Fix the last thing")
    return first, shop.fix, last


def statuses(done):
    return [result["status"] for result in done.json["results"]]


def has(shop, *names):
    return [(shop.fork.path / f"shop/{name}.py").exists() for name in names]


def test_the_fixes_around_a_conflict_land(shop, three):
    shop.fork.commit({PRICES: REWRITTEN})
    assert statuses(backport("apply", *three, *shop.where, "--no-verify", "--json")) == [
        "applies",
        "conflict",
        "applies",
    ]

    done = backport("apply", *three, *shop.where, "--no-verify", "--keep-going", "--json")

    assert (done.code, statuses(done)) == (1, ["applied", "conflict", "applied"])
    assert has(shop, "first", "last") == [True, True]
    assert not (shop.fork.path / "tests/test_prices.py").exists()
    assert backport("audit", "-C", shop.fork).code == 0


def test_a_fix_does_not_build_on_one_that_was_rejected(shop):
    red = shop.upstream.commit({"shop/tax.py": "RATE = 1\n"}, "Fix the tax")
    needs_it = shop.upstream.commit({"shop/tax.py": "RATE = 2\n"}, "Fix the tax again")

    done = backport("apply", red, shop.fix, needs_it, *shop.where, "--require-proof", "--keep-going", "--json")

    assert (done.code, statuses(done)[:2]) == (1, ["rejected", "applied"])
    assert statuses(done)[2] not in ("applied", "present")
    assert has(shop, "tax") == [False]


@pytest.mark.parametrize("where", [("--dry-run",), ("--onto", "HEAD", "--branch", "batch")])
def test_keeping_going_away_from_the_work_tree(shop, three, where):
    head = shop.fork.commit({PRICES: REWRITTEN})
    done = backport("apply", *three, *shop.where, *where, "--no-verify", "--keep-going", "--json")
    landed = "applies" if "--dry-run" in where else "applied"
    assert (done.code, statuses(done)) == (1, [landed, "conflict", landed])
    assert (shop.fork.git("rev-parse", "HEAD"), has(shop, "first")) == (head, [False])


def test_a_batch_prints_a_line_for_each_fix_and_a_next_command_that_works(shop, three):
    shop.fork.commit({PRICES: REWRITTEN})
    done = backport("apply", *three, *shop.where, "--keep-going")

    assert done.err.splitlines() == [f"[{number}/3] {fix[:12]}" for number, fix in enumerate(three, 1)]
    lines = done.out.splitlines()
    assert [line.split()[1].rstrip(",") for line in lines[:3]] == ["applied", "conflict", "applied"]
    assert (len(lines), lines[4]) == (7, "2 applied, 1 conflict; 0 proven.")
    assert backport(*shlex.split(lines[6])[1:]).code == 1
    assert "<<<<<<<" in (shop.fork.path / PRICES).read_text()


def test_the_summary_says_why_a_fix_was_rejected(shop, three):
    shop.upstream.git("revert", "--no-edit", three[0])
    out = backport("apply", three[0], three[2], *shop.where, "--no-verify", "--keep-going", "--quiet").out
    assert "revert" in out.splitlines()[1]


def test_quiet_and_verbose(shop, three):
    words = ("apply", *three, *shop.where, "--no-verify", "--dry-run")
    quiet = backport(*words, "--quiet")
    assert (quiet.err, quiet.out) == ("", "3 applies; 0 proven. This was a dry run: nothing was written.\n")
    assert "+FIRST = 1" in backport(*words, "--verbose").out


def test_scan_hands_its_ids_to_apply(shop, three, monkeypatch):
    ids = backport("scan", *shop.where, "--format", "ids").out
    assert ids.split() == [shop.fix, three[0], three[2]]

    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(ids.replace("\n", "\r\n").encode("utf-8-sig"))))
    assert statuses(backport("apply", "-", *shop.where, "--no-verify", "--json")) == ["applied"] * 3


def test_an_empty_list_of_ids_does_not_apply_the_series(shop, monkeypatch):
    shop.fork.commit({"backport.yaml": f"series: [{shop.fix}]\n"})
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO()))
    assert backport("apply", "-", *shop.where).code == 2


@pytest.mark.parametrize("more", [(), ("--keep-going",)])
def test_repairs_come_along_in_order_and_once(shop, more):
    repair = shop.upstream.commit({PRICES: REPAIRED}, "Fix the total of no items")
    final = REPAIRED.replace("or ()", "or []")
    second = shop.upstream.commit({PRICES: final}, "Fix the type of no items")

    done = backport("apply", shop.fix, second, *shop.where, "--with-follow-ups", "--no-verify", *more, "--json")

    assert [result["fix"] for result in done.json["results"]] == [shop.fix[:12], repair[:12], second[:12]]
    assert (done.code, (shop.fork.path / PRICES).read_text()) == (0, final)
    assert backport("audit", "-C", shop.fork).code == 0


def test_a_fix_is_held_back_with_a_repair_that_stops(shop):
    shop.upstream.commit({PRICES: REPAIRED, "tests/test_prices.py": TEST.replace("3", "4")}, "Fix the total again")
    head = shop.fork.git("rev-parse", "HEAD")

    done = backport("apply", shop.fix, *shop.where, "--with-follow-ups", "--require-proof", "--keep-going", "--json")

    assert (done.code, statuses(done)) == (1, ["applies", "rejected"])
    assert "which stopped" in done.json["results"][0]["reason"]
    assert shop.fork.git("rev-parse", "HEAD") == head


def test_skip_takes_the_markers_out_and_goes_on(shop, three):
    shop.fork.commit({PRICES: REWRITTEN})
    backport("apply", *three, *shop.where, "--no-verify", "--markers")

    done = backport("continue", "--skip", "-C", shop.fork, "--json")

    assert (done.code, statuses(done), done.json["skipped"]) == (0, ["applied"], shop.fix[:12])
    assert ((shop.fork.path / PRICES).read_text(), has(shop, "first", "last")) == (REWRITTEN, [True, True])
    assert shop.fork.git("status", "--porcelain") == ""
    assert backport("continue", "--skip", "-C", shop.fork).code == 2


def test_skip_passes_over_a_waiting_fix_that_has_no_markers(shop, three):
    broken = shop.upstream.commit({"shop/uses.py": "from shop.first import FIRST\n"}, "Fix the use")
    shop.fork.commit({PRICES: REWRITTEN})
    backport("apply", shop.fix, broken, three[2], *shop.where, "--no-verify", "--markers")
    write_files(shop.fork.path, {PRICES: RESOLVED})
    assert backport("continue", "-C", shop.fork, "--json").json["waiting"] == [broken[:12], three[2][:12]]

    done = backport("continue", "--skip", "-C", shop.fork, "--json")

    assert (done.code, done.json["skipped"], has(shop, "uses", "last")) == (0, broken[:12], [False, True])
