"""A merge inside one statement keeps each argument in its parameter, and each operator on its operand."""

import pytest

from support.merges import FORMS, answer, merge_into

pytestmark = pytest.mark.parametrize("form", FORMS)

TEMPLATES = {
    "ops.py": "async def load(key):\n    pool.touch(key)\n    row = {}\n    pool.store(row)\n    return row\n",
    "ops.cu": "int load(int key) {{\n  pool.touch(key);\n  auto row = {};\n  pool.store(row);\n  return row;\n}}\n",
}

# The file, and the expression in the base, upstream and the fork.
STOPS = [
    ("ops.py", "grow(count)", "grow(count, True)", "grow(count, False, True)"),
    ("ops.py", "grow(count, 0)", "grow(count, 1)", "grow(count, 2, 1)"),
    ("ops.py", "copy(dst, used)", "copy(dst, used + 1)", "copy(dst, 0, used + 1)"),
    ("ops.py", "range(used)", "range(used + 1)", "range(used + 1, size)"),
    ("ops.py", "tl.arange(used)", "tl.arange(used + 1)", "tl.arange(used, size)"),
    ("ops.py", "table[layer]", "table[layer, slot]", "table[layer, 0, slot]"),
    ("ops.cu", "grow(count)", "grow(count, true)", "grow(count, false, true)"),
    ("ops.cu", "copy(dst, used)", "copy(dst, used + 1)", "copy(dst, 0, used + 1)"),
    ("ops.py", "warm and idle", "not warm and idle", "not warm and not idle"),
    ("ops.cu", "warm && idle", "!warm && idle", "!warm && !idle"),
    ("ops.py", "step * sign", "-step * sign", "-step * -sign"),
    ("ops.py", "fetch(key)", "fetch(key)[0]", "await fetch(key)"),
    ("ops.py", "fetch(key)", "fetch(key).first", "await fetch(key)"),
    ("ops.py", "fetch(key)", "fetch(key)[0]", "await fetch(key)[0]"),
    ("ops.py", "size(key)", "size(key) ** 2", "-size(key)"),
    ("ops.py", "size(key)", "size(key) & mask", "~size(key)"),
    ("ops.py", "ready(key)", "ready(key) or forced", "not ready(key)"),
    ("ops.py", "size(key)", "size(key) or 1", "lambda: size(key)"),
    ("ops.py", "size(key)", "2 * size(key)", "size(key) if key else 0"),
    ("ops.py", "fetch(\n        key,\n    )", "fetch(\n        key,\n    )[0]", "await fetch(\n        key,\n    )"),
    ("ops.cu", "size(key)", "size(key) / 2", "(float)size(key)"),
    ("ops.cu", "find(key)", "find(key)->next", "*find(key)"),
    ("ops.cu", "size(key)", "size(key) + 1", "cached ? 0 : size(key)"),
]
# The same, and the merged expression.
LANDS = [
    ("ops.py", "grow(count)", "grow(count, True)", "grow(count, pin=True)", "grow(count, True, pin=True)"),
    ("ops.py", "copy(dst, n)", "copy(dst, n + 1)", "copy(dst, n, stream)", "copy(dst, n + 1, stream)"),
    ("ops.py", "range(lo, hi)", "range(lo, hi + 1)", "range(low, hi)", "range(low, hi + 1)"),
    ("ops.py", "fetch(key)", "fetch(key, 2)", "await fetch(key)", "await fetch(key, 2)"),
    ("ops.py", "fetch(key)", "fetch(key)[0]", "self.fetch(key)", "self.fetch(key)[0]"),
    ("ops.py", "ready(key) and a", "ready(key) and a or b", "await ready(key) and a", "await ready(key) and a or b"),
    ("ops.cu", "size(key) * n", "size(key) * n + 1", "(long)size(key) * n", "(long)size(key) * n + 1"),
]


@pytest.mark.parametrize(("path", "base", "upstream", "fork"), STOPS)
def test_edits_that_would_change_each_others_meaning_are_a_conflict(form, path, base, upstream, fork):
    old, new, own = map(TEMPLATES[path].format, (base, upstream, fork))
    assert answer(form, path, old, new, {path: own}) == "conflict"


@pytest.mark.parametrize(("path", "base", "upstream", "fork", "expected"), LANDS)
def test_edits_that_leave_each_other_alone_are_joined(form, path, base, upstream, fork, expected):
    old, new, own, wanted = map(TEMPLATES[path].format, (base, upstream, fork, expected))
    assert merge_into(form, path, old, new, {path: own}).files[path].data.decode() == wanted
    assert answer(form, path, old, new, {path: wanted}) == "present"
