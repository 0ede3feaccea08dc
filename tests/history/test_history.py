"""Causes, prerequisites, `not-affected`, follow-ups and absorption, through the commands that show them."""

import pytest

from support.cli import backport
from support.git import snapshot
from support.shop import BUGGY, FIXED, PRICES

DISCOUNT = """\
def discounted(price, percentage):
    reduction = price * percentage / 10
    remaining = price - reduction
    return max(remaining, 0)
"""
ROUNDING = "\n\ndef rounded(amount):\n    return round(amount, 2)\n"


def status(shop, commit, target=None):
    return backport("status", commit, "--from", shop.upstream, "-C", target or shop.fork, "--json").result


@pytest.fixture
def dependent(shop):
    """A fix that calls a helper, which in turn needs a constant. An unrelated commit lies between."""
    constant = shop.upstream.commit({"shop/__init__.py": "DIGITS = 2\n"}, "Add the precision (#20)")
    shop.upstream.commit({"README.md": "A shop\n"}, "Reword")
    text = f"from shop import DIGITS{ROUNDING.replace('2', 'DIGITS')}"
    helper = shop.upstream.commit({"shop/money.py": text}, "Add rounding (#21)")
    text = "from shop.money import rounded\n\n" + FIXED.replace("return amount", "return rounded(amount)")
    return constant, helper, shop.upstream.commit({PRICES: text}, "Fix the cents")


def test_a_missing_symbol_names_the_commit_that_brings_it(shop, dependent):
    _, helper, fix = dependent
    problem = status(shop, fix)["problems"][0]
    assert (problem["kind"], problem["commits"][0]) == ("missing-module", helper)
    assert problem["subjects"][helper] == "Add rounding (#21)"


def test_prerequisites_are_found_in_order_and_no_others(shop, dependent):
    done = backport("apply", dependent[2], *shop.where, "--with-prerequisites", "--json")
    assert [result["fix"] for result in done.json["results"]] == [commit[:12] for commit in dependent]
    assert "commits: 2" in done.json["results"][-1]["reason"]
    assert (done.code, shop.fork.read("README.md")) == (0, "Shop\n")


def test_the_search_stops_at_its_limit_and_writes_nothing(shop, dependent):
    before = snapshot(shop.fork.path)
    done = backport("apply", dependent[2], *shop.where, "--with-prerequisites", "--max-prerequisites", "1", "--json")
    assert (done.code, done.result["problems"][-1]["kind"]) == (1, "search-limit")
    assert snapshot(shop.fork.path) == before


def test_a_conflict_with_upstreams_older_code_needs_a_prerequisite(shop):
    rewrite = shop.upstream.commit({PRICES: FIXED.replace("len(items)", "sum(1 for _ in items)")}, "Take iterators")
    fix = shop.upstream.commit({PRICES: FIXED.replace("len(items)", "sum(1 for one in items if one)")}, "Fix")
    result = status(shop, fix)
    assert (result["status"], result["problems"][0]["commits"][0]) == ("needs-prerequisite", rewrite)


@pytest.fixture
def feature(shop):
    added = shop.upstream.commit({"shop/discounts.py": DISCOUNT}, "Add discounts (#30)")
    return added, shop.upstream.commit({"shop/discounts.py": DISCOUNT.replace("/ 10", "/ 100")}, "Fix discounts")


def test_code_that_came_after_the_fork_left_is_not_affected(shop, feature):
    for target in (shop.fork, shop.plain_folder()):
        result = status(shop, feature[1], target)
        assert (result["status"], result["problems"][0]["commits"][0]) == ("not-affected", feature[0])


WRAPPED = DISCOUNT.replace("discounted", "rebate").replace("percentage / 10", "percentage \\\n        / 10")


@pytest.mark.parametrize(
    "copy", [DISCOUNT, DISCOUNT.replace("reduction", "cut").replace("percentage", "rate"), WRAPPED]
)
def test_a_fork_with_the_faulty_code_elsewhere_is_never_not_affected(shop, feature, copy):
    shop.fork.commit({"shop/extras.py": f"import os\n\n\ndef home():\n    return os.getcwd()\n\n\n{copy}"})
    assert status(shop, feature[1])["status"] not in ("not-affected", "present")


def test_a_missing_file_alone_is_a_conflict(shop, feature, tmp_path):
    (tmp_path / "fix.patch").write_text(shop.upstream.git("show", feature[1]) + "\n")
    assert backport("status", tmp_path / "fix.patch", "-C", shop.fork, "--json").result["status"] == "conflict"


def test_moved_code_passes_its_fault_along(shop):
    shop.upstream.commit({PRICES: None, "shop/sums.py": FIXED}, "Move")
    fix = shop.upstream.commit({"shop/sums.py": FIXED.replace("len(items)", "len(set(items))")}, "Fix the count")
    assert status(shop, fix)["status"] not in ("not-affected", "present")


def test_a_workaround_for_a_library_is_not_tied_to_its_neighbours(shop):
    first = "import json\n\n\ndef careful_loads(text):\n    return text.strip()\n\n\njson.loads = careful_loads\n"
    shop.upstream.commit({"shop/workarounds.py": first}, "Work around loads")
    second = first.replace("json.loads =", "def careful_dumps(value):\n    return str(value)\n\n\njson.loads =")
    fix = shop.upstream.commit({"shop/workarounds.py": f"{second}json.dumps = careful_dumps\n"}, "Fix dumps")
    assert status(shop, fix)["status"] != "not-affected"


def follow_ups(shop):
    return [(later["commit"], later["kind"]) for later in status(shop, shop.fix)["follow_ups"]]


def test_a_revert_is_found_from_the_code(shop):
    shop.upstream.commit({PRICES: FIXED.replace("TAX = 0.2", "TAX = 0.3")}, "Fix the tax")
    undo = shop.upstream.commit({PRICES: BUGGY.replace("TAX = 0.2", "TAX = 0.3")}, "Go back")
    assert follow_ups(shop) == [(undo, "reverts")]


def test_a_repair_is_found_from_the_code(shop):
    repair = shop.upstream.commit({PRICES: FIXED.replace("in items:", "in items or ():")}, "Accept None")
    assert follow_ups(shop) == [(repair, "repairs")]
    assert "Accept None" in backport("apply", shop.fix, *shop.where, "--no-verify").out


def test_tags_and_pull_request_numbers_are_read(shop):
    tagged = shop.upstream.commit({"README.md": "1\n"}, f"Mend the docs\n\nFixes: {shop.fix[:12]} (first item)")
    named = shop.upstream.commit({"README.md": "2\n"}, "Explain totals\n\nAs discussed in #12.")
    shop.upstream.commit({"README.md": "3\n"}, "Explain more\n\nSee #123.")
    assert follow_ups(shop) == [(tagged, "repairs"), (named, "mentions")]


def test_status_says_what_upstream_has_absorbed(shop, tmp_path):
    own = shop.fork.commit({PRICES: BUGGY + ROUNDING}, "Add rounding")
    backport("record", own, "--from", shop.fork, "--name", "rounding", "-C", shop.fork)
    assert status(shop, "rounding")["absorbed_by"] is None
    taken = shop.upstream.commit({PRICES: FIXED + ROUNDING}, "Round amounts")
    shop.upstream.commit({"README.md": "Later\n"})
    assert status(shop, "rounding")["absorbed_by"] == taken
