"""What saves memory on large files gives the same parses."""

import ast

import pytest

from backport.syntax import kept, large_python
from backport.syntax.source import read_source
from backport.syntax.tokens import PYTHON_LEXICON
from support.cli import backport
from support.git import Repo

PART = '''\
@cache
def first_{0}(rows, *, limit: int = 2) -> int:
    # coding: latin-1
    text = """é
  {0}"""
    return len(rows) + limit  # Done.


class Pool{0}:
    size = 1

    def one(self): return self.size

    async def two(self):
        def inner():
            return 2

        return inner


'''
CODE = "import os\n\n" + "".join(map(PART.format, range(8)))


@pytest.fixture
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(large_python, "LARGE_BYTES", 0)
    monkeypatch.setattr(large_python, "_PIECE_BYTES", 100)


@pytest.mark.parametrize(
    "data",
    [
        CODE.encode(),
        CODE.replace("\n", "\r\n").encode(),
        CODE.replace("    size = 1\n", "    size = 1\r").encode(),
        f"TEMPLATE = '''\n{CODE}'''\n{CODE}".encode(),
        f"# coding: latin-1\n{CODE}".encode(),
    ],
    ids=["plain", "CRLF", "lone CR", "code in a string", "another encoding"],
)
def test_a_file_parsed_in_pieces_has_the_same_tree(every_file_is_large, data):
    pieces, whole = large_python.parse_module(data), ast.parse(data)
    assert ast.dump(pieces, include_attributes=True) == ast.dump(whole, include_attributes=True)


def test_an_error_in_a_later_piece_has_its_line(every_file_is_large):
    with pytest.raises(SyntaxError) as raised:
        large_python.parse_module(f"{CODE}def broken(:\n    pass\n".encode())
    assert raised.value.lineno == CODE.count("\n") + 1


def test_the_checks_see_into_the_functions_of_a_large_file(every_file_is_large, tmp_path):
    repo = Repo(tmp_path, {"pools.py": CODE})
    fix = repo.commit({"pools.py": CODE.replace("return self.size", "return first_7([], bound=self.width) + gone", 1)})
    result = backport("apply", fix, "--from", repo, "-C", repo, "--onto=HEAD^", "--dry-run", "--json").result
    assert result["status"] == "broken"
    assert {"gone", "bound"} <= {problem["symbol"] for problem in result["problems"]}


def test_the_four_files_of_a_merge_stay_parsed_whatever_their_size(monkeypatch):
    monkeypatch.setattr(kept, "_BUDGET_BYTES", 0)
    texts = [b"size = %d\n" % number for number in range(5)]
    sources = [read_source(PYTHON_LEXICON, text) for text in texts]
    is_kept = [read_source(PYTHON_LEXICON, one.data) is one for one in reversed(sources)]
    assert is_kept == [True, True, True, True, False]
