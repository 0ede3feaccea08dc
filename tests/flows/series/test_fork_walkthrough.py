from support.shop import FIXED, PRICES
from support.walkthrough import run_page


def test_the_manuals_commands_for_a_fork_with_history(shop):
    def upstream_moves_on():
        shop.upstream.commit({PRICES: FIXED.replace("in items:", "in filter(None, items):")}, "Skip free items")

    run_page("walkthroughs/fork-with-history.md", shop.fork.path, before={"git pull": upstream_moves_on})

    assert "filter(None, items)" in shop.fork.read(PRICES)
    assert shop.fork.git("log", "-1", "--format=%s") == f"Retire {shop.fix[:12]}"
