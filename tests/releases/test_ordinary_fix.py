"""An ordinary commit is proven by its own test on each engine's release, in an environment that the tool builds.

Each commit repairs a fault that the test plants, in a function of our own that calls the engine's real code.
"""

import pytest

from support.cli import backport
from support.git import Repo, write_files
from support.releases import copy_release, lasting_downloads
from support.shop import BUGGY, FIXED, PRICES

pytestmark = pytest.mark.releases

FAULTY = "from {module} import {divide}\n\n\ndef pages(tokens, size):\n    return {divide}(tokens + 1, size)\n"
TEST = """\
from {package}.page_count import pages


def test_a_full_page_needs_no_second_one():
    assert pages(16, 16) == 1
"""


@pytest.mark.parametrize(
    ("name", "version", "package", "module", "divide"),
    [
        ("vllm", "0.21.0", "vllm.v1.core", "vllm.v1.kv_cache_interface", "cdiv"),
        ("sglang", "0.5.15", "sglang.srt.mem_cache", "sglang.srt.utils.common", "ceil_div"),
    ],
    ids=["vllm", "sglang"],
)
def test_a_commit_is_proven_by_its_own_test(tmp_path, name, version, package, module, divide):
    path, faulty = f"{package.replace('.', '/')}/page_count.py", FAULTY.format(module=module, divide=divide)
    fork = write_files(copy_release(name, version, tmp_path / "fork"), {path: faulty})
    upstream = Repo(tmp_path / "upstream", {path: faulty})
    files = {path: faulty.replace("tokens + 1", "tokens"), "tests/test_page_count.py": TEST.format(package=package)}
    fix = upstream.commit(files, "Fix the count of full pages")

    with lasting_downloads():
        result = backport("apply", fix, "--from", upstream, "-C", fork, "--env", "--dry-run", "--json").result

    evidence = result["evidence"]
    assert (result["status"], result["proof"]) == ("applies", "proven"), evidence["reason"]
    assert "assert 2 == 1" in evidence["red"]["cases"][0]["message"]
    assert f"{module.replace('.', '/')}.py" in evidence["green"]["loaded"]
    assert [(lines["path"], lines["ran"]) for lines in evidence["changed_lines"]] == [(path, True)]
    assert "torch" in evidence["packages"]


def test_a_fix_without_a_test_is_rejected_if_it_breaks_one_of_the_forks(shop):
    shop.upstream.git("reset", "-q", "--hard", "HEAD~1")
    fix = shop.upstream.commit({PRICES: FIXED}, "Count the first item")
    relies_on_the_bug = "from shop.prices import total\n\n\ndef test_total():\n    assert total([1, 2]) == 2\n"
    shop.fork.commit({"tests/test_old.py": relies_on_the_bug})

    done = backport("apply", fix, *shop.where, "--env", "--json")

    assert (done.code, done.result["status"], done.result["proof"]) == (3, "rejected", "still-red")
    assert (shop.fork.path / PRICES).read_text() == BUGGY
