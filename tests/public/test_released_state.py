"""What version 0.1.0 left in a fork is taken up by this one. The fixtures were made by that release, and stay."""

import shutil
from pathlib import Path

from support.cli import backport
from support.git import write_files
from support.shop import BUGGY, PRICES, RESOLVED, REWRITTEN, TEST

FIXTURES = Path(__file__).parents[1] / "fixtures/release-0.1.0"


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def test_an_apply_that_stopped_in_a_checkout_continues_with_its_queue(shop):
    shop.fork.commit({PRICES: REWRITTEN, "backport.yaml": "upstream: ../upstream\n"})
    pending = (FIXTURES / "stopped-checkout/pending.json").read_bytes()
    markers = (FIXTURES / "stopped-checkout/prices.py").read_bytes()
    write_files(shop.fork.path, {".git/backport/pending.json": pending, PRICES: markers, "tests/test_prices.py": TEST})
    assert backport("continue", "-C", shop.fork).code == 1

    write_files(shop.fork.path, {PRICES: RESOLVED})
    results = backport("continue", "-C", shop.fork, "--json").json["results"]

    assert [(one["status"], one["proof"]) for one in results] == [("applied", "proven"), ("applied", "unverified")]
    assert shop.fork.git("show", "HEAD:README.md") == "The shop"


def test_an_apply_that_stopped_in_a_plain_folder_continues(tmp_path):
    folder = write_files(copy_of("stopped-folder", tmp_path), {PRICES: RESOLVED})
    result = backport("continue", "-C", folder, "--json").result
    assert (result["status"], result["method"], result["proof"]) == ("applied", "resolved", "proven")


def test_an_apply_that_stopped_in_a_plain_folder_is_aborted(tmp_path):
    folder = copy_of("stopped-folder", tmp_path)
    assert backport("status", "-C", folder, "--json").json["pending"] == "fix.patch"
    assert backport("abort", "-C", folder).code == 0
    assert (folder / PRICES).read_text() == REWRITTEN


def test_an_interrupted_write_is_undone(tmp_path):
    folder = copy_of("interrupted", tmp_path)
    assert backport("status", "-C", folder, "--json").json["interrupted"]
    assert backport("abort", "-C", folder).code == 0
    assert (folder / PRICES).read_text() == BUGGY
    assert not (folder / "tests/test_prices.py").exists()


def test_the_record_of_a_fix_that_was_carried_in_part_opens(tmp_path):
    audit = backport("audit", "-C", copy_of("in-part", tmp_path), "--json")
    assert (audit.code, audit.result["status"]) == (0, "present")
