from support.cli import backport
from support.shop import BUGGY, FIXED, PRICES


def test_revert_restores_the_bytes(shop):
    backport("apply", shop.fix, *shop.where, "--no-verify")
    assert backport("revert", shop.fix[:8], "-C", shop.fork, "--json").result["status"] == "reverted"
    assert shop.fork.git("diff", "HEAD~2", "--", ":!.backport") == ""
    assert backport("audit", "-C", shop.fork).code == 0
    assert backport("status", shop.fix, *shop.where, "--json").result["status"] == "applies"


def test_revert_keeps_later_edits_nearby(shop):
    backport("apply", shop.fix, *shop.where, "--no-verify")
    shop.fork.commit({PRICES: FIXED.replace("amount = 0", "amount = 0.0")})
    assert backport("revert", shop.fix, "-C", shop.fork).code == 0
    assert shop.fork.read(PRICES) == BUGGY.replace("amount = 0", "amount = 0.0")


def test_revert_stops_where_the_fix_was_rewritten(shop):
    backport("apply", shop.fix, *shop.where, "--no-verify")
    shop.fork.commit({PRICES: FIXED.replace("in items:", "in stock():")})
    assert backport("revert", shop.fix, "-C", shop.fork).code == 1
    assert "stock()" in shop.fork.read(PRICES)


def test_a_fix_that_came_by_cherry_pick_can_be_reverted(shop):
    assert backport("revert", shop.fix, *shop.where).code == 2
    shop.fork.git("pull", "-q")
    assert backport("revert", shop.fix, *shop.where).code == 0
    assert shop.fork.read(PRICES) == BUGGY


def test_a_trailer_does_not_make_a_reverted_fix_present(shop):
    backport("apply", shop.fix, *shop.where, "--no-verify")
    shop.fork.commit({PRICES: BUGGY}, "Sync")
    assert backport("status", shop.fix, *shop.where, "--json").result["status"] == "applies"
