"""The unverified fixes of one run share a copy of the fork, and each is still seen on its own tree."""

import pytest

from support.cli import backport
from support.git import write_files
from support.shop import BUGGY, FIXED, PRICES

NOTES_ITS_FOLDER = "import os\nwith open({log!r}, 'a') as log:\n    print(os.getcwd(), file=log)\n"


def imports(done):
    observations = (one for result in done.json["results"] for one in result["evidence"]["observations"])
    return [one["holds"] for one in observations if one["kind"] == "imports"]


def fixes(shop, *texts):
    """Upstream commits without tests, each of which gives the file its next text."""
    shop.upstream.git("reset", "-q", "--hard", "HEAD~1")
    return [shop.upstream.commit({PRICES: text}, f"Fix {number}") for number, text in enumerate(texts)]


@pytest.mark.parametrize("options", [[], ["--keep-going"]])
def test_the_fork_is_copied_once_and_holds_each_fix_in_turn(shop, tmp_path, options):
    package = PRICES.replace("prices", "__init__")
    shop.fork.commit({package: NOTES_ITS_FOLDER.format(log=str(tmp_path / "log"))})
    series = fixes(shop, FIXED + "RATE = 1 / 1\n", FIXED + "RATE = 1 / 0\n", FIXED + "RATE = 1 / 2\n")

    done = backport("apply", *series, *shop.where, *options, "--json")

    assert imports(done) == [True, False, True]
    folders = (tmp_path / "log").read_text().splitlines()
    assert (len(folders), len(set(folders))) == (3, 1)


@pytest.mark.parametrize(
    "mess",
    [
        "os.mkdir('left')",
        "open('left', 'x').close()",
        "os.remove('README.md')",
        "assert not os.access('README.md', os.X_OK); os.chmod('README.md', 0o755)",
        "os.remove(os.path.dirname(__file__) + '/built.so')",
    ],
)
def test_what_one_import_does_to_the_copy_does_not_reach_the_next(shop, mess):
    """Each of these fails if it is done twice in one folder."""
    shop.fork.commit({"README.md": "The shop\n", ".gitignore": "*.so\n"})
    write_files(shop.fork.path, {PRICES.replace("prices.py", "built.so"): "built"})
    series = fixes(shop, f"{BUGGY}import os\n{mess}\n", f"{FIXED}import os\n{mess}\n")

    assert imports(backport("apply", *series, *shop.where, "--json")) == [True, True]
