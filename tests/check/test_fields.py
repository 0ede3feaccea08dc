"""Constructors that are made of fields. Python itself says whether each call is valid."""

import sys
import types
import typing

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import File
from support.git import memory_tree

IMPORTS = """\
import dataclasses
import typing
from dataclasses import KW_ONLY, InitVar, dataclass, field
from dataclasses import field as option
from typing import ClassVar, NamedTuple

import msgspec
"""


def record(heading, *body, decorator="@dataclass"):
    return f"\n\n{decorator}\nclass {heading}:\n" + "".join(f"    {line}\n" for line in body)


def derived(base, *body, decorator="@dataclass"):
    return record("Base", *base, decorator=decorator) + record("Pool(Base)", *body)


KEYWORD_ONLY = "@dataclass(kw_only=True)"
CLASSES = {
    "plain": record("Pool", "size: int", "pinned: bool = False"),
    "a kw_only class": record("Pool", "size: int", "pinned: bool = False", decorator=KEYWORD_ONLY),
    "a kw_only base": derived(["pinned: bool = False"], "size: int", decorator=KEYWORD_ONLY),
    "a required field in a kw_only base": derived(["pinned: bool"], "size: int", decorator=KEYWORD_ONLY),
    "a kw_only field": record("Pool", "pinned: bool = field(default=False, kw_only=True)", "size: int"),
    "field under another name": record("Pool", "pinned: bool = option(kw_only=True)", "size: int"),
    "a positional field in a kw_only class": record(
        "Pool", "pinned: bool = False", "size: int = field(kw_only=False)", decorator=KEYWORD_ONLY
    ),
    "the sentinel": record("Pool", "size: int", "_: KW_ONLY", "pinned: bool = False"),
    "the sentinel in a base": derived(["_: dataclasses.KW_ONLY", "pinned: bool = False"], "size: int"),
    "a field with init=False": record("Pool", "pinned: bool = field(init=False)", "size: int"),
    "a field with init=True": record("Pool", "size: int = field(init=True)"),
    "a class with init=False": record("Base", "size: int")
    + record("Pool(Base)", "pinned: bool", decorator="@dataclass(init=False)"),
    "a base with init=False": derived(["size: int"], "pinned: bool = False", decorator="@dataclass(init=False)"),
    "a ClassVar": record("Pool", "pinned: ClassVar[bool] = False", "size: int"),
    "a ClassVar in quotes": record("Pool", "pinned: 'typing.ClassVar[bool]'", "size: int"),
    "a ClassVar that hides a field": derived(["pinned: bool", "size: int"], "pinned: ClassVar[bool] = True"),
    "an InitVar": record("Pool", "size: int", "pinned: InitVar[bool]"),
    "inherited fields": derived(["size: int"], "pinned: bool"),
    "a field that gains a default": derived(["size: int", "pinned: bool"], "pinned: bool = True"),
    "a field that keeps its default": derived(["size: int", "pinned: bool = True"], "pinned: int"),
    "a field that loses its factory": derived(
        ["size: int", "pinned: list = field(default_factory=list)"], "pinned: list"
    ),
    "a field that becomes kw_only": derived(["pinned: bool", "size: int"], "pinned: bool = field(kw_only=True)"),
    "a plain attribute over a field": derived(["size: int", "pinned: bool"], "pinned = True"),
    "a base that is no dataclass": derived(["pinned: bool"], "size: int", decorator=""),
    "a final base that is no dataclass": derived(["pinned: bool"], "size: int", decorator="@typing.final"),
    "a subclass that is no dataclass": record("Base", "size: int") + record("Pool(Base)", "pinned: bool", decorator=""),
    "a constructor of its own": record("Pool", "pinned: bool", "def __init__(self, size): pass"),
    "a NamedTuple": record("Pool(NamedTuple)", "size: int", "pinned: bool = False", decorator=""),
    "a subclass of a NamedTuple": record("Base(NamedTuple)", "size: int", decorator="")
    + record("Pool(Base)", "pinned: bool", decorator=""),
    "a kw_only struct as a base": record("Base(msgspec.Struct, kw_only=True)", "pinned: bool = False", decorator="")
    + record("Pool(Base)", "size: int", decorator=""),
}
CALLS = ["Pool()", "Pool(4)", "Pool(4, 1)", "Pool(4, 1, 2)", "Pool(size=4)", "Pool(4, pinned=1)", "Pool(4, size=4)"]


def problems(fork, path, new):
    return check_result(memory_tree(fork), {path: File(new.encode())}, NO_ADAPTER)


def runs(source):
    try:
        exec(compile(source, "pool.py", "exec", dont_inherit=True), {"__name__": __name__})
    except TypeError:
        return False
    return True


@pytest.fixture(autouse=True)
def as_a_module(monkeypatch):
    """`dataclass` looks up a quoted annotation in the class's module."""
    monkeypatch.setitem(sys.modules, __name__, types.SimpleNamespace(typing=typing))


@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
def test_a_call_is_broken_exactly_when_python_refuses_it(classes):
    before = IMPORTS + classes
    assert runs(before)

    found = {call: not problems({"pool.py": before}, "pool.py", f"{before}\n\n{call}\n") for call in CALLS}

    assert found == {call: runs(f"{before}\n\n{call}\n") for call in CALLS}


@pytest.mark.parametrize(
    "classes",
    [
        record("Pool", "pinned: bool = False", "size: int", decorator="@dataclass(kw_only=len('x') > 0)"),
        record("Pool", "pinned: bool = field(**{'init': False})", "size: int"),
        record("Pool", "if typing.TYPE_CHECKING:", "    pinned: bool", "size: int"),
    ],
)
def test_options_that_are_computed_break_nothing(classes):
    after = f"{IMPORTS}{classes}\n\nPool(size=4)\n"

    assert runs(after)
    assert problems({"pool.py": IMPORTS}, "pool.py", after) == []


@pytest.mark.parametrize(
    "added",
    [
        "device: str",
        "device: str = 'cpu'",
        "device: str = field(kw_only=True)",
        "device: str = field(init=False)",
        "device: ClassVar[str]",
    ],
)
@pytest.mark.parametrize("inherits", [False, True])
def test_a_field_without_a_default_cannot_follow_one_with_a_default(added, inherits):
    before = IMPORTS + (
        derived(["pinned: bool = False"], "'A pool.'") if inherits else record("Pool", "pinned: bool = False")
    )
    after = f"{before}    {added}\n"

    found = problems({"pool.py": before}, "pool.py", after)

    assert [(one.kind, one.symbol) for one in found] == ([] if runs(after) else [("field-order", "device")])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size: int", "size: int\n    device: str"),
        ("size: int", "size: int\n    device: str = 'cpu'"),
        ("size: int", "size: int\n    device: str = field(default='cpu', kw_only=True)"),
        ("size: int", "size: int = field(init=False)"),
        ("size: int", "size: ClassVar[int]"),
        ("@dataclass\n", f"{KEYWORD_ONLY}\n"),
    ],
)
@pytest.mark.parametrize("call", ["Base(4)", "Pool(4, pinned=True)"])
def test_a_change_of_fields_breaks_the_callers_that_python_would_refuse(old, new, call):
    base = IMPORTS + record("Base", "size: int")
    user = record("Pool(Base)", "pinned: bool = False") + f"\n\n{call}\n"
    fork = {"base.py": base, "user.py": f"from dataclasses import dataclass\n\nfrom base import Base\n{user}"}

    found = problems(fork, "base.py", base.replace(old, new))

    assert {(one.kind, one.path) for one in found} == (
        set() if runs(base.replace(old, new) + user) else {("still-used", "user.py")}
    )
