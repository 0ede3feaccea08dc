"""Which lines a fix changes, and what would show that they ran."""

import pytest

from backport.prove.changed import changed_lines
from support.git import memory_tree

OLD = '''import os

def pages(count, size):
    """Counts."""
    if count:
        count += 1
        size += 1
    return min(
        count // size,
        64,
    )
'''


def changes(old, new, path="a.py"):
    found = changed_lines(memory_tree({path: old}), memory_tree({path: new}), [path])
    return [(line.line, line.kind, min(line.shown_by, default=0), max(line.shown_by, default=0)) for line in found]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Counts.", "Counts pages.", []),
        ("if count:", "if count:  # Why.\n", []),
        ("64", "32", [(10, "python", 8, 11)]),
        ("64", "most()", [(10, "python", 10, 10)]),
        ("size):", "size=4):", [(3, "python", 4, 11)]),
        ("import os", "import re", [(1, "import", 1, 1)]),
        ("        count += 1\n", "", [(6, "deletion", 6, 6)]),
        ("        size += 1\n", "", [(6, "deletion", 6, 6)]),
        ("size += 1\n", "size += 1\n    else:\n        pass\n", [(8, "python", 9, 9), (9, "python", 9, 9)]),
        ("def pages", "@triton.jit\ndef pages", [(3, "jit", 5, 12)]),
    ],
    ids=["docstring", "comment", "constant", "call", "signature", "import", "first", "last", "else", "kernel"],
)
def test_python(old, new, expected):
    assert changes(OLD, OLD.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("path", "new", "expected"),
    [
        ("a.cu", "x = 2;\n", [(1, "native", 0, 0)]),
        ("a.cu", "// Why.\nx = 1;\n", []),
        ("a.yaml", "# Why.\nx = 1;\n", []),
        ("a.jinja", "x = 2;\n", [(1, "data", 0, 0)]),
    ],
)
def test_other_files_cannot_be_traced(path, new, expected):
    assert changes("x = 1;\n", new, path) == expected
