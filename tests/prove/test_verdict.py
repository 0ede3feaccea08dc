import pytest

from backport.formats.regression import Regression
from backport.model.attempt import Attempt, Observed
from backport.prove import verdict
from backport.prove.classify import classify, shows_bug
from backport.prove.events import Reason, Reported

HARNESS = Regression(tests=("test_it.py",))
OUTCOMES = {"p": "passed", "f": "failed", "w": "failed", "e": "error", "s": "skipped"}


def attempt(letters):
    """A letter for each case: capital if it shows the bug, and `w` for a failure with the wrong reason."""
    return Attempt(
        cases=[
            Observed(f"case{index}", OUTCOMES[letter.lower()], "why", letter.isupper(), letter in "fF")
            for index, letter in enumerate(letters)
        ]
    )


@pytest.mark.parametrize(
    ("red", "green", "expected"),
    [
        ("Fp", "Pp", "proven"),
        ("FPp", "PPp", "proven"),
        ("FSs", "PSs", "proven"),
        ("Pp", "Pp", "not-red"),
        ("pp", "pp", "not-red"),
        ("Ff", "Pp", "not-red"),
        ("FW", "PP", "not-red"),
        ("FF", "PF", "still-red"),
        ("Fp", "Pf", "still-red"),
        ("Pp", "Fp", "still-red"),
        ("Ep", "Pp", "error"),
        ("Fe", "Pp", "error"),
        ("Fp", "Pe", "error"),
        ("Fp", "Sp", "error"),
        ("Fp", "Ps", "error"),
        ("FF", "P", "error"),
        ("Sp", "Pp", "unverified"),
        ("ss", "ss", "unverified"),
    ],
)
def test_judge(red, green, expected):
    assert verdict.judge(attempt(red), attempt(green))[0] == expected


@pytest.mark.parametrize(
    ("green", "expected"),
    [
        ("Pp", "passes"),
        ("PS", "passes"),
        ("Fp", "still-red"),
        ("Pf", "still-red"),
        ("Pe", "error"),
        ("Sp", "unverified"),
    ],
)
def test_judge_a_fix_that_is_there(green, expected):
    assert verdict.judge_green(attempt(green))[0] == expected


def test_limits_name_skips_and_cases_that_showed_nothing():
    assert verdict.limits(attempt("FPSs"), attempt("PPSs")) == [
        "2 cases skipped: why",
        "1 case meant to show the bug passed without the fix too, such as case1",
    ]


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
