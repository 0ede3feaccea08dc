"""Each check, beside a change that looks alike and is sound."""

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import File
from support.git import memory_tree

LIBRARY = """\
import os

LIMIT = 4


def scale(value, factor=2):
    return value * factor


class Base:
    def __init__(self):
        self.row_count = 0

    def grow_rows(self, extra):
        self.row_count += extra
"""
USER = """\
from pkg import library
from pkg.library import Base, scale


class Batch(Base):
    def run(self, other: Base):
        pass
        return scale(library.LIMIT)
"""
HEADER = "#pragma once\n#define PKG_WIDTH 4\nnamespace pkg {\nint scale_rows(int value);\n}\n"
SOURCE = '#include <vector>\n#include "rows.h"\n\nint run(int n) {\n  return pkg::scale_rows(n);\n}\n'
FORK = {"pkg/__init__.py": "", "pkg/library.py": LIBRARY, "pkg/user.py": USER, "csrc/rows.h": HEADER}
FORK |= {"csrc/run.cpp": SOURCE, "csrc/run.cu": SOURCE}


def problems(path, old, new, fork=FORK):
    assert old in fork[path]
    after = None if new is None else File(fork[path].replace(old, new).encode())
    return check_result(memory_tree(fork), {path: after}, NO_ADAPTER)


@pytest.mark.parametrize(
    ("broken", "kind", "symbol", "sound"),
    [
        ("print(unknown)", "undefined-name", "unknown", "print(other)"),
        ("from pkg import absent", None, "absent", "from pkg import library as again"),
        ("import pkg.absent", "missing-module", "absent", "import some_outside_library"),
        ("from .library import absent", None, "absent", "from .library import LIMIT"),
        ("print(library.absent)", None, "absent", "print(library.os.anything)"),
        ("print(self.row_total)", "missing-attribute", "row_total", "print(self.row_count)"),
        ("other.shrink_rows()", "missing-attribute", "shrink_rows", "other.grow_rows(1)"),
        ("scale(1, offset=2)", "bad-call", "", "scale(1, factor=2)"),
        ("scale(1, 2, 3)", "bad-call", "", "scale(*[1, 2])"),
        ("self.grow_rows()", "bad-call", "", "self.grow_rows(extra=1)"),
        ("Base(1)", "bad-call", "", "Base()"),
    ],
)
def test_what_a_python_change_uses_must_exist(broken, kind, symbol, sound):
    (problem,) = problems("pkg/user.py", "pass", broken)
    assert (problem.path, problem.line, problem.kind) == ("pkg/user.py", 7, kind or problem.kind)
    assert symbol in problem.message
    assert problems("pkg/user.py", "pass", sound) == []


def test_an_attribute_that_is_set_from_outside_counts_only_for_the_class_that_can_be_meant():
    other = "class Other:\n    def __init__(self):\n        self.row_total = 0\n"
    fork = FORK | {"pkg/other.py": other, "pkg/setter.py": "def reset(thing):\n    thing.row_total = 0\n"}
    assert [one.symbol for one in problems("pkg/user.py", "pass", "print(other.row_total)", fork)] == ["row_total"]
    fork["pkg/setter.py"] = "from pkg.library import Base\n\nthing = Base()\nthing.row_total = 0\n"
    assert problems("pkg/user.py", "pass", "print(other.row_total)", fork) == []


def test_an_optional_import_may_be_missing():
    guarded = "try:\n            import pkg.absent\n        except ImportError:\n            pass"
    assert problems("pkg/user.py", "pass", guarded) == []


def test_bad_indentation_does_not_compile():
    assert [problem.kind for problem in problems("pkg/user.py", "        pass", "      pass")] == ["syntax-error"]


def test_a_second_definition_is_a_duplicate():
    found = problems("pkg/library.py", "class Base", "def scale(value):\n    return value\n\n\nclass Base")
    assert "duplicate-definition" in [problem.kind for problem in found]


@pytest.mark.parametrize(
    ("old", "new"), [("LIMIT = 4", "MOST = 4"), ("value, factor=2", "value, factor"), ("import os", None)]
)
def test_nothing_that_the_fork_still_uses_may_go(old, new):
    found = problems("pkg/library.py", old, new)
    assert {(problem.kind, problem.path) for problem in found} == {("still-used", "pkg/user.py")}


def test_what_nobody_uses_may_go():
    assert problems("pkg/library.py", "grow_rows", "add_rows") == []


def test_only_what_the_change_introduces_counts():
    faulty = FORK | {"pkg/user.py": USER.replace("pass", "print(unknown, self.row_total)")}
    assert problems("pkg/user.py", "self.row_total", "self.row_total, 1", faulty) == []


@pytest.mark.parametrize("path", ["csrc/run.cpp", "csrc/run.cu"])
@pytest.mark.parametrize(
    ("old", "broken", "sound"),
    [
        ("(n);", "(n;", "(n + 1);"),
        ("pkg::scale_rows(n)", "pkg::scale_columns(n)", "std::max(n, 1)"),
        ("scale_rows(n)", "scale_rows(PKG_HEIGHT)", "scale_rows(PKG_WIDTH)"),
        ("#include <vector>", '#include "columns.h"', "#include <algorithm>"),
    ],
)
def test_what_a_native_change_uses_must_exist(path, old, broken, sound):
    assert [problem.path for problem in problems(path, old, broken)] == [path]
    assert problems(path, old, sound) == []


def test_parse_errors_that_were_there_are_tolerated():
    faulty = FORK | {"csrc/run.cu": f"SOME_MACRO(int, {{\n{SOURCE}"}
    assert problems("csrc/run.cu", "(n);", "(n + 1);", faulty) == []


def test_as_many_values_are_unpacked_as_the_function_returns():
    fork = FORK | {"pkg/library.py": LIBRARY.replace("value * factor", "value, factor")}
    (problem,) = problems("pkg/user.py", "pass", "a, b, c = scale(1)", fork)
    assert (problem.kind, problem.message) == ("bad-call", "`scale` returns 2 values, not 3")
    assert problems("pkg/user.py", "pass", "a, b, *c = scale(1)", fork) == []
    assert problems("pkg/user.py", "pass", "a, b, c = scale(1)") == []
    fork["pkg/user.py"] = USER.replace("pass", "a, b = scale(1)")
    (problem,) = problems("pkg/library.py", "return value, factor", "return value, factor, 0", fork)
    assert (problem.kind, problem.path) == ("still-used", "pkg/user.py")
