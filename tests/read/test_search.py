"""A search finds the same files before and after the words are indexed, and in a commit as in a folder."""

import pytest

from backport.model import limits
from backport.read.search import Searcher
from backport.read.trees import GitTree
from backport.system.git import Git
from support.git import Repo

CONTENTS = {"a": b"first_word = middle(last_word)", "b": b"", "c": b"middle.middleware\n", "d": b"last_word"}


@pytest.mark.parametrize("needle", [b"first_word", b"_word", b"iddle", b"middle(last", b"ware\n", b"dd", b"absent"])
def test_the_index_changes_no_answer(needle):
    indexed = Searcher(CONTENTS)
    indexed.index()
    assert indexed.search([needle]) == [path for path, data in CONTENTS.items() if needle in data]


def test_a_search_of_a_commit_goes_on_past_a_file_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    files = {f"{number:03}.py": f"word_{number}\n" for number in range(150)}
    commit = Repo(tmp_path).commit({**files, "070.py": "word_" * 3000})
    tree = GitTree(Git(tmp_path), commit)
    assert tree.search(["word_"]) == sorted(files.keys() - {"070.py"})
    assert (tree.unsearched, tree.read("149.py").data) == ({"070.py"}, b"word_149\n")
