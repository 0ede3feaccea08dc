"""An adapter's formatter is somebody else's program: it never sees the real fork or the signing key."""

import json
import sys

import pytest

from support.cli import backport
from support.git import snapshot
from support.shop import PRICES

SCRIPT = """\
import os, pathlib, sys
pathlib.Path("left-behind.txt").write_text("by the formatter")
mark = pathlib.Path("style.cfg").read_text().strip() + os.environ.get("BACKPORT_SIGNING_KEY", "")
sys.stdout.write(sys.stdin.read().replace("in items:", f"in items:  # {mark}"))
"""


def with_formatter(shop, command):
    adapter = {"format": 1, "name": "shop", "packages": ["shop"], "formatter": command}
    files = {".backport/adapters/shop/adapter.yaml": json.dumps(adapter), "backport.yaml": "adapter: shop\n"}
    shop.fork.commit(files | {"tools/format.py": SCRIPT, "style.cfg": "tidy\n"})


@pytest.mark.parametrize("options", [("--dry-run", "--no-verify"), ("--dry-run",)])
def test_it_runs_in_a_copy_with_the_forks_settings_and_without_the_key(shop, monkeypatch, options):
    with_formatter(shop, [sys.executable, "tools/format.py"])
    monkeypatch.setenv("BACKPORT_SIGNING_KEY", "the-key")
    before = snapshot(shop.fork.path)

    result = backport("apply", shop.fix, *shop.where, *options, "--json").result

    assert "+    for item in items:  # tidy\n" in result["diff"]
    assert snapshot(shop.fork.path) == before


@pytest.mark.parametrize(
    ("command", "words"),
    [(["no-such-formatter"], "cannot be run"), (["sh", "-c", "echo no >&2; exit 2"], "failed: no")],
)
def test_a_formatter_that_does_not_work_stops_the_apply(shop, command, words):
    with_formatter(shop, command)
    done = backport("apply", shop.fix, *shop.where)
    assert (done.code, words in done.err) == (4, True)
    assert "items[1:]" in shop.fork.read(PRICES)
