"""What a file is for, as far as its path tells."""

from __future__ import annotations

import re

_TEST = re.compile(r"(^|/)(\w+_)?tests?(_\w+)?/|(^|/)(conftest|test_[^/]+|[^/]+_tests?)\.\w+$")
_DOCUMENT = re.compile(r"^docs?/|\.(md|rst)$")


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def is_document(path: str) -> bool:
    return _DOCUMENT.search(path) is not None


def is_product(path: str) -> bool:
    return not is_test(path) and not is_document(path)
