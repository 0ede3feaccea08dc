import pytest

from backport.formats.regression import Regression
from backport.prove.classify import classify, shows_bug
from backport.prove.events import Reason, Reported

HARNESS = Regression(tests=("test_it.py",))


def failure(error, declared, **fields):
    types = [kind.__name__ for kind in type(error).__mro__]
    return Reported(id="t", outcome="failed", message=f"{types[0]}: {error}", types=types, declared=declared, **fields)


@pytest.mark.parametrize(
    "error",
    [
        ModuleNotFoundError("m"),
        AttributeError("a"),
        NameError("n"),
        TimeoutError(),
        TypeError("f() got an unexpected keyword argument 'new'"),
        AssertionError("the child said: ImportError: no such name"),
    ],
)
def test_fault_is_never_red_even_if_declared(error):
    assert classify(failure(error, Reason([type(error).__name__])), HARNESS).outcome == "error"


@pytest.mark.parametrize("fields", [{"causes": ["ImportError"]}, {"phase": "setup"}, {"device_fault": "CUDA error"}])
def test_assertion_that_stands_for_a_fault_is_never_red(fields):
    assert classify(failure(AssertionError(), Reason(["AssertionError"]), **fields), HARNESS).outcome == "error"


@pytest.mark.parametrize(
    ("error", "declared", "expected"),
    [
        (RuntimeError("bad shape"), Reason(["RuntimeError"], "shape"), ("failed", True)),
        (RuntimeError("no driver"), Reason(["RuntimeError"], "shape"), ("error", False)),
        (AssertionError("bad shape"), Reason(["RuntimeError"], "shape"), ("failed", False)),
        (KeyError("field"), None, ("error", False)),
    ],
)
def test_declared_reason(error, declared, expected):
    case = classify(failure(error, declared), HARNESS)
    assert (case.outcome, case.for_declared_reason) == expected


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [("test_a", True), ("test_a[1]", True), ("T::test_*", True), ("t/x.py::*", True), ("test", False), ("a", False)],
)
def test_patterns_for_test_ids(pattern, fits):
    assert shows_bug(Regression(kind="pytest", tests=("t",), shows_bug=(pattern,)), "t/x.py::T::test_a[1]") is fits


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "needs `tests`"),
        ({"tests": ("t.py",), "run": "make"}, "takes no `run`"),
        ({"kind": "command", "run": "make"}, "`fails_with` or `junit`"),
        ({"kind": "command", "run": "make", "fails_with": "("}, "not a regular expression"),
        ({"kind": "command", "run": "make", "fails_with": "x", "shows_bug": ("t",)}, "needs `junit`"),
    ],
)
def test_regression_that_cannot_work_is_refused(fields, complaint):
    with pytest.raises(ValueError, match=complaint):
        Regression(**fields)
