"""Where the hunks of a patch file go, in a fork that is not the file that they were made from."""

import pytest

from support.patches import Stopped, carry

BODY = """\
        rows = self.load()
        rows.sort()
        rows.reverse()
{}        self.save(rows)
        return rows
"""
FIX = "        rows.pop()\n"


def twins(first="", second=""):
    return f"class Store:\n    def first(self):\n{BODY.format(first)}\n    def second(self):\n{BODY.format(second)}"


def hunk(heading):
    lines = "".join(("+" if line == FIX else " ") + line for line in BODY.format(FIX).splitlines(keepends=True))
    return f"--- a/a.py\n+++ b/a.py\n@@ -40,5 +40,6 @@ {heading}\n{lines}"


def land(patch, text):
    return carry(patch, {"a.py": text})["a.py"].decode()


def test_a_hunk_that_fits_twice_goes_where_its_function_says():
    assert land(hunk("def second(self):"), twins()) == twins(second=FIX)
    assert land(hunk("Store.first"), twins()) == twins(first=FIX)


def test_a_hunk_that_fits_twice_and_names_no_function_is_a_conflict():
    with pytest.raises(Stopped, match="more than one place"):
        land(hunk("class Store:"), twins())


def test_a_fix_that_is_there_is_not_added_to_its_twin():
    assert land(hunk("def second(self):"), twins(second=FIX)) == twins(second=FIX)
    with pytest.raises(Stopped):
        land(hunk("class Store:"), twins(second=FIX))


def test_a_hunk_for_a_function_that_the_fork_lacks_does_not_go_to_another():
    with pytest.raises(Stopped, match="third"):
        land(hunk("def third(self):"), twins())


def test_a_fix_that_is_half_there_is_finished():
    second = hunk("def second(self):").split("\n", 2)[2].replace("-40,5 +40,6", "-50,5 +51,6")
    assert land(hunk("def first(self):") + second, twins(first=FIX)) == twins(FIX, FIX)


def test_context_that_the_fork_edited_is_merged_three_ways():
    def drift(text):
        return text.replace("self.load()", "self.load(fresh=True)")

    assert land(hunk("def second(self):"), drift(twins())) == drift(twins(second=FIX))


def test_a_line_that_the_fork_rewrote_is_a_conflict():
    patch = "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n width = 10\n-height = 20\n+height = 21\n depth = 30\n"
    with pytest.raises(Stopped):
        land(patch, "width = 10\nheight = 25\ndepth = 30\n")


def test_deleting_or_creating_over_the_forks_own_content_is_a_conflict():
    for patch in (
        "--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-a = 1\n",
        "--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a = 1\n",
    ):
        with pytest.raises(Stopped):
            land(patch, "a = 2\n")
