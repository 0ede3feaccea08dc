"""What a file is for, as far as its path tells."""

from __future__ import annotations

import re

_TEST_FOLDER = re.compile(r"(^|/)(\w+_)?tests?(_\w+)?/")
_TEST_NAME = re.compile(r"(^|/)(conftest|test_[^/]+|[^/]+_tests?)\.\w+$")
_PYTEST_FILE = re.compile(
    r"(.*/)?(tests?|testing|\w+_tests?|tests_\w+)/(.*/)?(test_[^/]*|[^/]*_test)\.py|test_[^/]*\.py"
)
_DOCUMENT = re.compile(r"^docs?/|\.(md|rst)$")
_EXAMPLE = re.compile(r"(^|/)(examples?|samples|demos?|tutorials?|benchmarks?)/")


def is_test(path: str) -> bool:
    """Whether the file is a test, or support code or data for tests."""
    return bool(_TEST_FOLDER.search(path) or _TEST_NAME.search(path))


def is_in_test_suite(path: str) -> bool:
    """As `is_test`, without the files among the product's code that are only named like tests."""
    return bool(_TEST_FOLDER.search(path)) or is_pytest_file(path) or path.rpartition("/")[2] == "conftest.py"


def is_pytest_file(path: str) -> bool:
    """Whether the file is among a project's tests, and named so that pytest collects it."""
    return _PYTEST_FILE.fullmatch(path) is not None


def is_document(path: str) -> bool:
    return _DOCUMENT.search(path) is not None


def is_example(path: str) -> bool:
    """Whether the file shows or measures the product, which runs without it."""
    return _EXAMPLE.search(path) is not None


def is_product(path: str) -> bool:
    return not is_test(path) and not is_document(path)
