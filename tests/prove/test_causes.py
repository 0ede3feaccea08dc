"""Why an undeclared test failed."""

import pytest

from backport.prove.events import Frame, Reported
from backport.prove.upstream.causes import FailureReader
from backport.prove.upstream.names import FixNames, missing_imports, names_of_fix
from support.git import memory_tree

TEST = "tests/test_a.py"
NAMES = FixNames(added=frozenset({"fresh"}), reshaped=frozenset({"moved"}))


def read(statement, message, in_fork=False, **fields):
    tree = memory_tree({TEST: f"class Fake: pass\ndef test_a():\n    {statement}\n"})
    frames = [Frame(TEST, "test_a", 2, 3), *[Frame("toy/a.py", "run", 1, 2)] * in_fork]
    case = Reported(
        id="t", outcome="failed", message=message, types=[message.partition(":")[0]], frames=frames, **fields
    )
    return FailureReader(tree, NAMES, {"toy"}).classify(case)


@pytest.mark.parametrize(
    ("statement", "message", "in_fork", "expected"),
    [
        ("assert run() == 1", "AssertionError: assert 2 == 1", False, "behaviour"),
        ("assert run() == 1", "AssertionError: assert 'no NVIDIA driver' == 1", False, "behaviour"),
        ("run().size", "AttributeError: 'NoneType' object has no attribute 'size'", False, "behaviour"),
        ("run()", "AttributeError: 'Pool' object has no attribute 'fresh' (a.py:2)", True, "behaviour"),
        ("run()", "ModuleNotFoundError: No module named 'toy.gone'", True, "behaviour"),
        ("run()", "TypeError: Pool.take() missing 1 required positional argument: 'n'", True, "behaviour"),
        ("run().fresh", "AttributeError: 'Pool' object has no attribute 'fresh' (t.py:3)", False, "new-name"),
        ("run(fresh=1)", "TypeError: take() got an unexpected keyword argument 'fresh' (a.py:2)", True, "new-name"),
        ("assert 'fresh' in signature(run).parameters", "AssertionError: assert False", False, "new-name"),
        ("assert moved(1, 2) == 3", "AssertionError: assert 1 == 3", False, "new-name"),
        ("a, b, c = run()", "ValueError: not enough values to unpack (expected 3, got 2)", False, "misfit"),
        ("open('new.json')", "FileNotFoundError: new.json", False, "misfit"),
        ("run(Fake())", "AttributeError: 'Fake' object has no attribute 'old'", True, "misfit"),
        ("run(x)", "AttributeError: 'types.SimpleNamespace' object has no attribute 'old'", True, "misfit"),
        ("run(Pool.__new__(Pool))", "AttributeError: 'Pool' object has no attribute 'old'", True, "misfit"),
        ("run(lambda: 1)", "TypeError: test_a.<locals>.<lambda>() takes 0 positional arguments but 1", True, "misfit"),
        ("parse(['--new'])", "SystemExit: 2", True, "misfit"),
    ],
)
def test_cause(statement, message, in_fork, expected):
    case = read(statement, message, in_fork)
    assert (case.cause, case.outcome) == (expected, "failed" if expected == "behaviour" else "error")


@pytest.mark.parametrize(
    ("message", "needs"),
    [
        ("ModuleNotFoundError: No module named 'ray.util'", "the package ray"),
        ("ModuleNotFoundError: No module named 'toy._C'", "compiled code"),
        ("StandInUsed: kernels.norm is needed", "the real kernels"),
        ("RuntimeError: Found no NVIDIA driver", "a GPU"),
        ("LocalEntryNotFoundError: not cached", "a model"),
        ("NeedsServer: it starts one", "a server"),
    ],
)
def test_what_the_machine_lacks(message, needs):
    assert read("run()", message, True).needs == needs
    assert read("run()", "ValueError: cannot start", True, raised_from=[message]).needs == needs


def test_a_crash_in_a_fallback_is_the_forks_and_remembers_what_was_lacking():
    case = read("run()", "KeyError: 1", True, raised_during=["ModuleNotFoundError: No module named 'fast'"])
    assert (case.cause, case.needs, case.lacked) == ("behaviour", None, {"the package fast"})


def test_names_of_a_fix():
    old = "class Pool:\n    def __init__(self, size, kind): pass\n    def take(self, n): return self.spare\n"
    new = old.replace("size, kind): pass", "kind, size): self.spare = self.limit = local = 1").replace(
        "n)", "n, extra)"
    )
    names = names_of_fix(
        memory_tree({"a.py": old}), memory_tree({"a.py": new, "b/__init__.py": ""}), ["a.py", "b/__init__.py"]
    )
    assert names == FixNames(frozenset({"limit", "extra", "b"}), frozenset({"Pool"}))


def test_only_what_the_tree_surely_lacks_is_bound():
    test = "from toy import a, gone\nfrom toy.a import run, fresh\nfrom toy.lazy import any\n"
    test += "from toy.new import x\nfrom os import y"
    files = {
        "src/toy/__init__.py": "",
        "src/toy/a.py": "def run(): fresh = 1",
        "src/toy/lazy.py": "def __getattr__(n): 1",
    }
    missing = missing_imports(memory_tree({**files, TEST: test}), [TEST], {"toy": "src"})
    assert missing == {"toy": ["gone"], "toy.a": ["fresh"], "toy.new": ["x"]}


def test_a_stray_access_that_the_gpu_reports_after_the_test_is_behaviour():
    message = "OutOfBounds: 1 invalid 8-byte write in kernel at a.py:8"
    case = Reported(id="t", outcome="failed", message=message, types=["OutOfBounds", "AssertionError"])
    assert FailureReader(memory_tree({TEST: ""}), NAMES, {"toy"}).classify(case).cause == "behaviour"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("ArgumentError: argument --limits: invalid loads value", "behaviour"),
        ("ArgumentError: invalid choice", "misfit"),
    ],
)
def test_an_exit_is_judged_by_the_error_behind_it(error, expected):
    assert read("parse(words)", "SystemExit: 2", True, raised_during=[error]).cause == expected
