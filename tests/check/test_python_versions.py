"""A change may bring no syntax that is newer than the Python which the fork declares."""

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.tree import File
from support.git import encode, memory_tree
from support.merges import edit

PATH = "lamps/dim.py"
OLD = "import sys\nfrom typing import TYPE_CHECKING, Annotated\n\nx = y = sys.argv\n"
MATCH = "match x:\n    case 1:\n        pass\n"


def requires(version):
    return {"pyproject.toml": f'[project]\nrequires-python = "{version}"\n'}


def messages(new, others, old=OLD, changes=()):
    found = check_result(memory_tree({PATH: old, **others}), {PATH: File(encode(new))}, NO_ADAPTER, changes)
    assert {problem.kind for problem in found} <= {"python-version"}, found
    return [problem.message for problem in found]


@pytest.mark.parametrize(
    ("code", "minor"),
    [
        ("if z := x:\n    pass", 8),
        ("def f(a, /):\n    pass", 8),
        ("print(f'{x=}')", 8),
        ("def f(a: list[int]):\n    pass", 9),
        ("with (open(x) as a, open(y) as b):\n    pass", 9),
        (MATCH, 10),
        ("def f(a: int | None):\n    pass", 10),
        ("def f() -> dict[str, int] | str:\n    pass", 10),
        ("class A:\n    watts: int | str", 10),
        ("Watts = int | None", 10),
        ("isinstance(x, int | str)", 10),
        ("try:\n    pass\nexcept* OSError:\n    pass", 11),
        ("x[*y]", 11),
        ("def f(*a: *x):\n    pass", 11),
        ("def f[T](a: T):\n    pass", 12),
        ("type Watts = int", 12),
        ("print(f'{x['a']}')", 12),
        ("print(f'{\"\\n\".join(x)}')", 12),
        ("print(f'{x +\n  y}')", 12),
        ("try:\n    pass\nexcept OSError, KeyError:\n    pass", 14),
    ],
)
def test_each_feature_needs_its_version(code, minor):
    (message,) = messages(f"{OLD}{code}\n", requires(f">=3.{minor - 1}"))

    assert message.endswith(f"needs Python 3.{minor}, and the fork supports 3.{minor - 1}")
    assert messages(f"{OLD}{code}\n", requires(f">=3.{minor}")) == []


@pytest.mark.parametrize(
    "code",
    [
        "match = x\nmatch[0] = 1\ntype(x).size = 1",
        "z = x | y\nisinstance(x | y, int)",
        "def f(a: 'int | None' = x | y):\n    b: int | None = a",
        "def f(a: Annotated[int, print(x | y)]):\n    pass",
        "if TYPE_CHECKING:\n    Watts = int | None",
        "if sys.version_info >= (3, 10):\n    Watts = int | None",
        "print(f'{x[\"a\"]:\\n>{y}} \\n', f'''{x['a'] +\n y}''')",
        "with (open(x)) as a, (open(y)):\n    x[(*y,)]",
        "try:\n    pass\nexcept (OSError, KeyError):\n    pass",
    ],
)
def test_old_code_that_looks_new(code):
    assert messages(f"{OLD}{code}\n", requires(">=3.7")) == []


def test_postponed_annotations_are_not_evaluated_until_the_import_goes():
    code = f"{OLD}\n\ndef f(a: int | None):\n    pass\n"
    future = "from __future__ import annotations\n"

    assert messages(future + code, requires(">=3.9"), old=future + OLD) == []
    assert len(messages(code, requires(">=3.9"), old=future + code)) == 1


@pytest.mark.parametrize(
    ("files", "is_stopped"),
    [
        (requires(">=3.9.2, <3.13"), True),
        (requires("~=3.9"), True),
        (requires(">3.9"), True),
        (requires(">=3.9, !=3.9.*"), False),
        ({"pyproject.toml": '\ufeff[project]\r\nrequires-python = ">=3.9"\r\n'}, True),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"\n'}, True),
        ({"pyproject.toml": "[tool.ruff]\n", "setup.cfg": "[options]\npython_requires = >=3.9\n"}, True),
        ({"setup.py": "from setuptools import setup\nsetup(python_requires='>=3.9')\n"}, True),
        ({"setup.py": "from setuptools import setup\nsetup(python_requires=computed())\n"}, False),
        ({"a-1.dist-info/RECORD": f"{PATH},,\n", "a-1.dist-info/METADATA": "Requires-Python: >=3.9\n"}, True),
        ({"a-1.dist-info/RECORD": "other/a.py,,\n", "a-1.dist-info/METADATA": "Requires-Python: >=3.9\n"}, False),
        (requires(">=3.9") | {"lamps/setup.cfg": "[options]\npython_requires = >=3.10\n"}, False),
        (requires("three"), False),
        ({"pyproject.toml": "[project"}, False),
        ({}, False),
    ],
)
def test_where_the_version_is_declared(files, is_stopped):
    assert bool(messages(OLD + MATCH, files)) == is_stopped


def test_a_declaration_that_the_code_has_outgrown_does_not_bind():
    new, one = OLD + MATCH, {"lamps/a.py": MATCH}

    assert messages(new + MATCH, requires(">=3.9"), old=new) == []
    assert messages(new, requires(">=3.9") | one | {"lamps/b.py": MATCH}) == []
    assert len(messages(new, requires(">=3.9") | one)) == 1


@pytest.mark.parametrize(("upstreams", "count"), [(">=3.9", 0), (">=3.10", 1)])
def test_upstream_may_break_its_own_declaration(upstreams, count):
    change = Change((edit(PATH, OLD, OLD + MATCH),), tree=memory_tree({PATH: OLD + MATCH, **requires(upstreams)}))

    assert len(messages(OLD + MATCH, requires(">=3.9"), changes=[change])) == count
