import shutil

import pytest

from backport.read.patchsets import load
from support.cli import backport
from support.git import snapshot
from support.shop import AUTHOR, BUGGY, FIXED, MESSAGE, PRICES


@pytest.fixture
def record(shop, tmp_path):
    def run(revision, *options, source=shop.upstream, name="first-item"):
        return backport("record", revision, "--from", source, "--name", name, "--patches", tmp_path / "sets", *options)

    return run


def apply(tmp_path, folder, *options, name="first-item"):
    return backport("apply", name, "--patches", tmp_path / "sets", "-C", folder, "--json", *options)


def test_a_patch_set_needs_no_upstream(shop, record, tmp_path):
    assert record(shop.fix).code == 0
    spec = load(tmp_path / "sets/first-item/1").spec
    assert (spec.commits[0].message, spec.origin.author) == (MESSAGE, AUTHOR)
    assert (spec.origin.repository, spec.origin.pull_request) == ("acme/shop", 12)
    shutil.rmtree(shop.upstream.path)
    drifted = BUGGY.replace("amount = 0", "amount = 0.0")
    folder = shop.plain_folder(**{PRICES: drifted})
    assert apply(tmp_path, folder).result["proof"] == "proven"
    assert (folder / PRICES).read_text() == drifted.replace("[1:]", "")


def test_the_origin_links_to_the_pull_request(shop, record, tmp_path):
    shop.upstream.git("remote", "set-url", "origin", "git@github.com:acme/shop.git")
    record(shop.fix)
    assert load(tmp_path / "sets/first-item/1").spec.origin.url == "https://github.com/acme/shop/pull/12"


def test_a_changed_fix_is_the_next_version_and_upgrades_the_first(shop, record, tmp_path):
    record(shop.fix)
    first = snapshot(tmp_path / "sets/first-item/1")
    assert record(shop.fix, "--json").result["status"] == "unchanged"
    apply(tmp_path, shop.fork, "--no-verify")
    better = FIXED.replace("in items:", "in items or ():")
    shop.upstream.commit({PRICES: better})
    assert record(f"{shop.fix}~..HEAD", "--json").result["fix"] == "first-item@2"
    assert snapshot(tmp_path / "sets/first-item/1") == first

    status = ("status", "--patches", tmp_path / "sets", "-C", shop.fork, "--json")
    assert backport(*status).result["status"] == "outdated"
    assert apply(tmp_path, shop.fork, "--no-verify").result["upgrades"] == "first-item@1"
    assert shop.fork.read(PRICES) == better
    assert backport(*status, "first-item@1").result["status"] == "present"
    assert backport("revert", "first-item", "-C", shop.fork).code == 0
    assert shop.fork.read(PRICES) == BUGGY


def test_a_merge_commit_is_its_net_change(shop, record, tmp_path):
    shop.upstream.git("checkout", "-q", "-b", "release", "HEAD~")
    shop.upstream.commit({"README.md": "Unrelated\n"})
    shop.upstream.git("merge", "-q", "--no-ff", "-m", "Merge pull request #12", "main")
    record("release")
    apply(tmp_path, shop.fork, "--no-verify")
    assert (shop.fork.read(PRICES), shop.fork.read("README.md")) == (FIXED, "Shop\n")


def test_a_pull_request_is_fetched_from_a_url_and_pinned(shop, record, tmp_path):
    shop.upstream.git("update-ref", "refs/pull/12/head", shop.fix)
    shop.upstream.git("reset", "-q", "--hard", "HEAD~")
    assert record("pr/12", source=shop.upstream.path.as_uri()).code == 0
    origin = load(tmp_path / "sets/first-item/1").spec.origin
    assert (origin.commit, origin.pull_request) == (shop.fix, 12)
    assert str(tmp_path) not in (tmp_path / "sets/first-item/1/patch.yaml").read_text()
    assert "no pull request 13" in record("pr/13", source=shop.upstream.path.as_uri()).err


def test_selection_is_kept_and_reported(shop, record, tmp_path):
    assert "left out: tests/test_prices.py" in record(shop.fix, "--include", "shop").out
    assert apply(tmp_path, shop.fork).result["left_out"] == ["tests/test_prices.py"]
    assert record(shop.fix, "--include", "nothing", name="empty").code == 2


@pytest.mark.parametrize("name", ["../outside", ".hidden", "a/b", "", "qsa-clamp"])
def test_a_bad_name_is_refused(shop, record, tmp_path, name):
    assert record(shop.fix, name=name).code == 2
    assert not list(tmp_path.glob("**/patch.yaml"))


def test_a_shallow_boundary_says_what_to_fetch(shop, record, tmp_path):
    shallow = shop.upstream.clone(tmp_path / "shallow", "--depth=1")
    done = record(shop.fix, source=shallow)
    assert done.code == 2
    assert "fetch --deepen" in done.err


def test_a_revision_that_starts_with_a_dash_is_no_option(shop, tmp_path):
    done = backport("apply", *shop.where, "--", f"--output={tmp_path / 'written'}")
    assert done.code == 2
    assert not (tmp_path / "written").exists()


def test_a_damaged_base_is_refused(shop, record, tmp_path):
    record(shop.fix)
    next((tmp_path / "sets/first-item/1/base").iterdir()).write_bytes(b"not gzip")
    assert apply(tmp_path, shop.fork).code == 2
