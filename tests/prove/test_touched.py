"""Which tests of a file a fix adds or changes."""

import pytest

from backport.prove.upstream.touched import changed_parts, touched_tests

OLD = """
import pytest
from toy import mean

ROWS = [1]

def make():
    return ROWS

@pytest.fixture
def pool():
    return 1

def test_plain():
    assert mean([1])

@pytest.mark.parametrize("row", ROWS)
def test_rows(row):
    assert row

def test_helped():
    assert make()

def test_pool(pool):
    pass

class TestGroup:
    size = 1

    def test_first(self):
        assert 1

    def test_plain(self):
        assert 2
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("assert mean([1])", "assert mean([2])", ["test_plain"]),
        ("assert 2", "assert 3", ["TestGroup.test_plain"]),
        ("size = 1", "size = 2", ["TestGroup"]),
        ("ROWS = [1]", "ROWS = [1, 2]", ["test_helped", "test_rows"]),
        ("ROWS = [1]", "ROWS = [1]\nROWS.append(2)", ["test_helped", "test_rows"]),
        ("return ROWS", "return [*ROWS]", ["test_helped"]),
        ("return 1", "return 2", ["test_pool"]),
        ("from toy import mean", "from toy import mean, median", []),
        ("from toy import mean", "from toy.stats import mean", ["test_plain"]),
        ("assert mean([1])", '"""Why."""\n    assert mean( [1] )  # So.', ["test_plain"]),
        ("assert mean([1])", "assert mean( [1] )  # So.", []),
        ("@pytest.fixture\n", "@pytest.fixture(autouse=True)\n", None),
        ("ROWS = [1]", "ROWS = [1]\npytestmark = pytest.mark.slow", None),
    ],
)
def test_a_change_reaches_the_tests_that_use_it(old, new, expected):
    source = OLD.replace(old, new).encode()
    assert touched_tests(source, changed_parts(OLD.encode(), source)) == expected


def test_a_changed_helper_of_another_file_reaches_the_tests_that_call_it():
    assert touched_tests(OLD.encode(), {"mean"}) == ["test_plain"]


def test_a_fixture_that_is_named_like_a_test_selects_the_tests_that_it_serves():
    source = """
class TestParser(CommonTests):
    @pytest.fixture
    def test_settings(self):
        return {0}

@fixture(scope="module")
def test_rows():
    return {0}

def test_sum(test_rows): ...

def test_other(): ...
"""
    old, new = (source.format(value).encode() for value in (1, 2))
    assert touched_tests(new, changed_parts(old, new)) == ["TestParser", "test_sum"]
