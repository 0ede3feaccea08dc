"""A small upstream project with a bug, its fix and a fork, all in real git."""

from dataclasses import dataclass

from support.git import Repo, write_files

PRICES = "shop/prices.py"
BUGGY = """\
TAX = 0.2


def total(items):
    amount = 0
    for item in items[1:]:
        amount += item
    return amount


def describe(items):
    count = len(items)
    return f"{count} items"
"""
FIXED = BUGGY.replace("items[1:]", "items")
REWRITTEN = BUGGY.replace("items[1:]", "list(reversed(items))[:-1]")
RESOLVED = BUGGY.replace("items[1:]", "list(reversed(items))")
TEST = "from shop.prices import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
START = {"shop/__init__.py": "", PRICES: BUGGY, "pyproject.toml": "", "README.md": "Shop\n"}
AUTHOR = "Upstream Author <author@example.com>"
MESSAGE = "[Bugfix] Count the first item (#12)\n\nIt was skipped.\n\nCo-authored-by: Helper <helper@example.com>\n"


@dataclass
class Shop:
    upstream: Repo
    fork: Repo
    fix: str

    @classmethod
    def create(cls, folder, *init_options):
        upstream = Repo(folder / "upstream", START, *init_options)
        fork = upstream.clone(folder / "fork")
        upstream.git("remote", "add", "origin", "https://example.com/acme/shop.git")
        fix = upstream.commit({PRICES: FIXED, "tests/test_prices.py": TEST}, MESSAGE, f"--author={AUTHOR}")
        return cls(upstream, fork, fix)

    @property
    def where(self):
        return ("--from", self.upstream, "-C", self.fork)

    def plain_folder(self, name="plain", **files):
        return write_files(self.fork.path.parent / name, START | files)


def patch(path, old, new):
    """A patch that replaces a file's only line."""
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"
